{{- if .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "firesteel.fullname" . }}-edit
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [firesteel.dev]
  resources: [sparkjobs]
  verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "firesteel.fullname" . }}-view
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [firesteel.dev]
  resources: [sparkjobs, sparkjobs/status]
  verbs: [get, list, watch]
{{- end }}
