{{- /* Outside the `if`, so that a mistake in alerts.rules always fails the render. */ -}}
{{- $alerts := include "rayvitals.alerts" . | fromJson -}}
{{- $values := .Values.prometheusRule -}}
{{- if $values.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rayvitals.monitoringMetadata" (list . "" $values.namespace $values.labels) | nindent 2 }}
spec:
  groups:
    - name: rayvitals
      rules:
        {{- toYaml $alerts.rules | nindent 8 }}
{{- end }}
