{{- $name := printf "%s-operator" (include "firesteel.fullname" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
rules:
- apiGroups: [firesteel.dev]
  resources: [sparkjobs]
  verbs: [get, list, watch]
- apiGroups: [firesteel.dev]
  resources: [sparkjobs/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# It creates drivers and removes their finalizers, and deletes the executors and the Secret of one that was killed.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, deletecollection]
- apiGroups: [""]
  resources: [secrets]
  verbs: [delete]
# It copies the nodes' zones into each namespace that has jobs.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [firesteel-zones]
  verbs: [list, watch, create, patch]
# It gives each driver an account and, while the job runs, the driver's role.
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [firesteel-driver]
  verbs: [create, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "firesteel.fullname" . }}-driver]
  verbs: [bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
