{{- $hook := list . "test" "test" -}}
{{ include "rayvitals.account" $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "rayvitals.hookClusterMetadata" $hook | nindent 2 }}
rules:
  # To learn whether the webhook covers the release's namespace.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ .Release.Namespace | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rayvitals.hookMetadata" $hook | nindent 2 }}
rules:
  # To see that both processes are ready.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # For one dry run, which shows that the API server reaches the webhook.
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [create]
---
apiVersion: v1
kind: Pod
{{- /* It stays after the test, for its log. */}}
{{- $annotations := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- $own := dict "annotations" $annotations | merge (include "rayvitals.metadata" $hook | fromYaml) }}
metadata:
  {{- toYaml (merge $own (include "rayvitals.podMetadata" $hook | fromYaml)) | nindent 2 }}
spec:
  restartPolicy: Never
  {{- include "rayvitals.pod" $hook | nindent 2 }}
  containers:
    - args: [self-test, --namespace={{ .Release.Namespace }}{{ if .Values.namespaces.optIn }}, --opt-in{{ end }}]
      {{- include "rayvitals.restrictedContainer" $hook | nindent 6 }}
