{{- if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "firesteel.fullname" . }}-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
    {{- with .Values.metrics.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "firesteel.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
  - port: metrics
    interval: {{ .Values.metrics.podMonitor.interval }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "firesteel.fullname" . }}-drivers
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
    {{- with .Values.metrics.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  namespaceSelector:
    {{- if .Values.namespaces }}
    matchNames: {{ toJson .Values.namespaces }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      firesteel.dev/role: driver
  podTargetLabels: [firesteel.dev/job]
  podMetricsEndpoints:
  - port: metrics
    interval: {{ .Values.metrics.podMonitor.interval }}
{{- end }}
