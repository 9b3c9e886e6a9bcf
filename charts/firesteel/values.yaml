# The operator's image, which is also the image of every job that names none.
image:
  repository: localhost/firesteel
  tag: dev
  pullPolicy: IfNotPresent

# For the operator's own pod. A job names its pull secrets in its pod templates.
imagePullSecrets: []

# The node label that holds a node's zone. A node without it has no zone.
zoneLabel: topology.kubernetes.io/zone

# error, warn, info, debug or trace.
logLevel: info

crds:
  # Turn this off to manage the SparkJob CRD yourself. An uninstall never deletes the CRD.
  install: true

rbac:
  # Adds SparkJobs to the built-in roles: `edit` and `admin` may run them, and `view` may read them.
  # Whoever may create a SparkJob can run any pod in its namespace.
  aggregate: true

# The rest describes the operator's pod.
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
