{{/* The start of every object's name. It leaves room for a suffix. */}}
{{- define "firesteel.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) }}
{{- $name | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "firesteel.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "firesteel.labels" -}}
{{ include "firesteel.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "firesteel.image" -}}
{{ required "image.repository is required" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* An upgrade with --reuse-values may have no pythonImage at all. */}}
{{- define "firesteel.pythonImage" -}}
{{- $own := .Values.pythonImage | default dict -}}
{{ $own.repository | default (printf "%s-python" .Values.image.repository) }}:{{ $own.tag | default .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The flags that the operator and its hooks must agree on. */}}
{{- define "firesteel.sharedArgs" -}}
- --lease={{ include "firesteel.fullname" . }}-operator
- --log-level={{ .Values.logLevel }}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- end }}

{{/* What the operator's container and the hooks' have in common. */}}
{{- define "firesteel.container" -}}
image: {{ include "firesteel.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [firesteel-operator]
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{/* What their pods have in common. */}}
{{- define "firesteel.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* An object's metadata. Takes root and name, and optionally namespace, labels, hook, and a hook's weight and annotations. */}}
{{- define "firesteel.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- .labels | default (include "firesteel.labels" .root) | nindent 4 }}
  {{- if .hook }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-weight: {{ .weight | default 0 | quote }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    {{- with .annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}

{{/*
Binds the role `name` to one of the release's accounts, in each of `namespaces`, or everywhere if there are none.
Takes root, name, kind (of the role), account and namespaces, and optionally hook.
*/}}
{{- define "firesteel.bindings" -}}
{{- range $namespace := .namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
{{ include "firesteel.metadata" (dict "root" $.root "name" $.name "namespace" $namespace "hook" $.hook "weight" 1) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $.kind }}
  name: {{ $.name }}
subjects:
- kind: ServiceAccount
  name: {{ $.account }}
  namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* The labels of a hook's pod, which the operator's selector must not match. */}}
{{- define "firesteel.hookLabels" -}}
{{ merge (dict "app.kubernetes.io/name" (printf "%s-hook" .Chart.Name)) .Values.podLabels | toYaml }}
{{- end }}
