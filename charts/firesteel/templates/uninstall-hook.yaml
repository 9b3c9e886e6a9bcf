{{- $name := printf "%s-cleanup" (include "firesteel.fullname" .) }}
{{- $lease := printf "%s-lease" $name }}
{{- $hook := dict "root" . "hook" "post-delete" "account" $name }}
{{- $local := merge (dict "namespace" .Release.Namespace) $hook -}}
# With the operator gone, nothing else would take the finalizer off the drivers' pods.
apiVersion: batch/v1
kind: Job
{{ include "firesteel.metadata" (merge (dict "name" $name "weight" 2) $local) }}
spec:
  backoffLimit: 4
  activeDeadlineSeconds: 280
  template:
    metadata:
      labels:
        {{- include "firesteel.hookLabels" . | nindent 8 }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "firesteel.pod" . | nindent 6 }}
      containers:
      - name: cleanup
        {{- include "firesteel.container" . | nindent 8 }}
        args:
        {{- include "firesteel.sharedArgs" . | nindent 8 }}
        - uninstall
---
apiVersion: v1
kind: ServiceAccount
{{ include "firesteel.metadata" (merge (dict "name" $name) $local) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "firesteel.metadata" (merge (dict "name" $name) $hook) }}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list, patch]
{{- include "firesteel.bindings" (merge (dict "name" $name "kind" "ClusterRole" "namespaces" .Values.namespaces) $hook) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "firesteel.metadata" (merge (dict "name" $lease) $local) }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "firesteel.fullname" . }}-operator]
  verbs: [delete]
{{- include "firesteel.bindings" (merge (dict "name" $lease "kind" "Role" "namespaces" (list .Release.Namespace)) $hook) }}
