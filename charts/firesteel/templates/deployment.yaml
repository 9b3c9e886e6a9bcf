apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "firesteel.fullname" . }}-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "firesteel.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "firesteel.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "firesteel.fullname" . }}-operator
      {{- include "firesteel.pod" . | nindent 6 }}
      topologySpreadConstraints:
      {{- range list .Values.zoneLabel "kubernetes.io/hostname" | uniq }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "firesteel.selectorLabels" $ | nindent 12 }}
      {{- end }}
      containers:
      - name: operator
        {{- include "firesteel.container" . | nindent 8 }}
        args:
        {{- include "firesteel.sharedArgs" . | nindent 8 }}
        - --default-image={{ include "firesteel.image" . }}
        - --default-python-image={{ include "firesteel.pythonImage" . }}
        - --default-image-pull-policy={{ .Values.image.pullPolicy }}
        - --driver-cluster-role={{ include "firesteel.fullname" . }}-driver
        - --zone-label={{ .Values.zoneLabel }}
        - --fence-delay-seconds={{ int .Values.fenceDelaySeconds }}
        - "--bind-address=::"
        - --metrics-port={{ .Values.metrics.port }}
        - --probe-port={{ .Values.probes.port }}
        ports:
        - {name: metrics, containerPort: {{ .Values.metrics.port }}}
        - {name: probes, containerPort: {{ .Values.probes.port }}}
        livenessProbe:
          httpGet: {path: /livez, port: probes}
          periodSeconds: 10
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          periodSeconds: 2
          timeoutSeconds: 5
