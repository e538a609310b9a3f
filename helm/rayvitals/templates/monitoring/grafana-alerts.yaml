{{- $values := .Values.grafana.alerts -}}
{{- if $values.enabled -}}
{{- $alerts := include "rayvitals.alerts" . | fromJson -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rayvitals.monitoringMetadata" (list . "-alerts" .Values.grafana.namespace $values.labels) | nindent 2 }}
data:
  rayvitals-alerts.yaml: |
    apiVersion: 1
    {{- with $alerts.disabled }}
    # Grafana keeps a rule that has merely left the file.
    deleteRules:
      {{- range . }}
      - {orgId: 1, uid: {{ . }}}
      {{- end }}
    {{- end }}
    {{- with $alerts.rules }}
    groups:
      - orgId: 1
        name: rayvitals
        folder: {{ $values.folder | quote }}
        interval: 30s
        rules:
          {{- range . }}
          - uid: {{ .alert }}
            title: {{ .alert }}
            for: {{ .for }}
            {{- /* The query is empty when all is well. */}}
            noDataState: OK
            execErrState: Error
            {{- /* Provisioning fills in $name from the environment: always in labels, and once in annotations too. */}}
            labels:
              {{- toYaml .labels | replace "$" "$$" | nindent 14 }}
            annotations:
              {{- toYaml .annotations | replace "$labels" ".Labels" | nindent 14 }}
            condition: B
            data:
              - refId: A
                datasourceUid: {{ $values.datasourceUid | quote }}
                relativeTimeRange: {from: 600, to: 0}
                model:
                  refId: A
                  instant: true
                  range: false
                  {{- /* Prometheus fires on any series, and Grafana on a value. This makes each value 1. */}}
                  expr: |-
                    group without () (
                      {{- .expr | nindent 22 }}
                    )
              - refId: B
                datasourceUid: __expr__
                model:
                  refId: B
                  type: threshold
                  expression: A
                  conditions:
                    - evaluator: {type: gt, params: [0]}
          {{- end }}
    {{- end }}
{{- end }}
