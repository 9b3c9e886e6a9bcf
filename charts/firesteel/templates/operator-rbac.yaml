{{- $name := printf "%s-operator" (include "firesteel.fullname" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
---
# Its rights wherever it runs jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
rules:
# It deletes a job whose TTL has passed.
- apiGroups: [firesteel.dev]
  resources: [sparkjobs]
  verbs: [get, list, watch, delete]
- apiGroups: [firesteel.dev]
  resources: [sparkjobs/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# It creates and stops drivers, removes their finalizers, and deletes the executors and the Secret of one that was killed.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete, deletecollection]
- apiGroups: [""]
  resources: [secrets]
  verbs: [delete]
# It copies the nodes' zones into each namespace that has jobs.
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
{{- $grant := dict "root" . "account" $name }}
{{- include "firesteel.bindings" (merge (dict "name" $name "kind" "ClusterRole" "namespaces" .Values.namespaces) $grant) }}
---
{{- $nodes := printf "%s-nodes" $name }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "firesteel.metadata" (dict "root" . "name" $nodes) }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- include "firesteel.bindings" (merge (dict "name" $nodes "kind" "ClusterRole") $grant) }}
---
{{- $lease := printf "%s-lease" $name }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "firesteel.metadata" (dict "root" . "name" $lease "namespace" .Release.Namespace) }}
rules:
# RBAC cannot confine a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ $name }}]
  verbs: [get, update]
{{- include "firesteel.bindings" (merge (dict "name" $lease "kind" "Role" "namespaces" (list .Release.Namespace)) $grant) }}
