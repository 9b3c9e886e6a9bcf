# The driver's rights, in a role that an uninstall leaves, so that running drivers can finish.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "firesteel.fullname" . }}-running-driver
  labels:
    {{- include "firesteel.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
rules:
{{ (include (print .Template.BasePath "/driver-role.yaml") . | fromYaml).rules | toYaml }}
