{{- with .Values.status.readers }}
{{- $component := list $ "status" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "rayvitals.metadata" $component | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "rayvitals.name" $ }}-status}
subjects:
  {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rayvitals.metadata" $component | nindent 2 }}
rules:
  # So that `rayvitals status` can tell fresh conditions from those of a controller that has stopped.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ include "rayvitals.name" $ }}-controller]
    verbs: [get]
{{- end }}
