apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "firesteel.fullname" . }}-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
spec:
  # The operator elects no leader, so two must not overlap. Running jobs do not need it meanwhile.
  replicas: 1
  strategy:
    type: Recreate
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
      enableServiceLinks: false
      containers:
      - name: operator
        image: {{ include "firesteel.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [firesteel-operator]
        args:
        - --default-image={{ include "firesteel.image" . }}
        - --default-image-pull-policy={{ .Values.image.pullPolicy }}
        - --driver-cluster-role={{ include "firesteel.fullname" . }}-driver
        - --zone-label={{ required "zoneLabel is required" .Values.zoneLabel }}
        - --log-level={{ .Values.logLevel }}
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          {{- toYaml .Values.securityContext | nindent 10 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
