# The operator's image, which is also the image of every SQL or Rust job that names none.
image:
  repository: localhost/firesteel
  tag: dev
  pullPolicy: IfNotPresent

# The image of every Python job that names none. It is pulled as `image.pullPolicy` says.
pythonImage:
  # Empty means `image.repository` with -python after it.
  repository: ""
  # Empty means the tag of `image`.
  tag: ""

# For the chart's own pods. A job names its pull secrets in its pod templates.
imagePullSecrets: []

# The namespaces whose SparkJobs are run, and the only ones where the operator has rights. Each must exist.
# Empty means all.
namespaces: []

# The node label that holds a node's zone. A node without it has no zone.
zoneLabel: topology.kubernetes.io/zone

# How long after a driver's pod is deleted, with no word that it has ended, the next attempt may start.
fenceDelaySeconds: 60

# error, warn, info, debug or trace.
logLevel: info

crds:
  # Turn this off to manage the SparkJob CRD yourself. An uninstall never deletes the CRD.
  install: true

rbac:
  # Adds SparkJobs to the built-in roles: `edit` and `admin` may run them, and `view` may read them.
  # Whoever may create a SparkJob can run any pod in its namespace.
  aggregate: true

metrics:
  port: 8080
  podMonitor:
    # One for the operator and one for drivers. Needs the Prometheus operator's CRDs.
    enabled: false
    interval: 30s
    labels: {}

probes:
  port: 8081

# One leads, and the others stand by.
replicas: 2

# The rest describes the pods of the operator and of the chart's hooks.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
