{{/* The prefix of every object's name. It leaves room for "-controller" in a 63-character Service name. */}}
{{- define "rayvitals.name" -}}
{{- ternary .Release.Name (printf "%s-rayvitals" .Release.Name) (contains "rayvitals" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "rayvitals.labels" -}}
app.kubernetes.io/name: rayvitals
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The templates below take (list $ "controller") or (list $ "webhook"). */}}

{{- define "rayvitals.selector" -}}
app.kubernetes.io/name: rayvitals
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "rayvitals.componentLabels" -}}
{{ include "rayvitals.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "rayvitals.clusterMetadata" -}}
name: {{ include "rayvitals.name" (first .) }}-{{ last . }}
labels:
  {{- include "rayvitals.componentLabels" . | nindent 2 }}
{{- end -}}

{{- define "rayvitals.metadata" -}}
{{ include "rayvitals.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}
