{{/* Takes (list $ NAME_SUFFIX NAMESPACE LABELS). The last two are the user's, and may be empty. */}}
{{- define "rayvitals.monitoringMetadata" -}}
{{- $root := first . -}}
{{- $labels := include "rayvitals.labels" $root | fromYaml -}}
{{- range $name, $value := index . 3 }}{{ $_ := set $labels $name (toString $value) }}{{ end -}}
name: {{ include "rayvitals.name" $root }}{{ index . 1 }}
namespace: {{ index . 2 | default $root.Release.Namespace | quote }}
labels:
  {{- toYaml $labels | nindent 2 }}
{{- end -}}
