# A driver's rights. The operator binds them in the job's namespace alone, and only while the job runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "firesteel.fullname" . }}-driver
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
  annotations:
    # An uninstall leaves it, so that running drivers can finish.
    helm.sh/resource-policy: keep
rules:
# It runs its executors, reports progress in an annotation on its own pod, and reads that pod before it publishes.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete, deletecollection]
# It hands its executors their credentials.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [firesteel-zones]
  verbs: [list, watch]
