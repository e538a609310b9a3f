{{- $values := .Values.grafana.dashboard -}}
{{- if $values.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rayvitals.monitoringMetadata" (list . "-dashboard" .Values.grafana.namespace $values.labels) | nindent 2 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  rayvitals.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
