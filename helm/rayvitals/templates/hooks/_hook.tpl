{{/* Each takes (list $ HOOK NAME). A hook's rights exist only while it runs. */}}

{{- define "rayvitals.hookAnnotations" -}}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}

{{- define "rayvitals.hookMetadata" -}}
{{ include "rayvitals.metadata" . }}
{{ include "rayvitals.hookAnnotations" . }}
{{- end -}}

{{- define "rayvitals.hookClusterMetadata" -}}
{{ include "rayvitals.clusterMetadata" . }}
{{ include "rayvitals.hookAnnotations" . }}
{{- end -}}
