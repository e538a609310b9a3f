{{/* What the controller and the webhook have in common. Each takes (list $ COMPONENT). */}}

{{- define "rayvitals.args" -}}
{{- $root := first . -}}
- {{ last . }}
- --namespace={{ $root.Release.Namespace }}
- --certificate-secret={{ include "rayvitals.name" $root }}-tls
- --log-level={{ $root.Values.logLevel }}
{{- if $root.Values.probes.paused }}
- --paused
{{- end }}
{{- range $name, $value := $root.Values.defaults }}
- {{ printf "--default=%s=%v" $name $value | replace "$" "$$" | quote }}
{{- end }}
{{- end -}}

{{- define "rayvitals.container" -}}
{{- $root := first . -}}
{{- $repository := required "Set image.repository: no image is published, so build the Dockerfile and push it to a registry of your own." $root.Values.image.repository -}}
name: {{ last . }}
image: {{ printf "%s:%v" $repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
ports:
  - {name: https, containerPort: 8443}
  - {name: metrics, containerPort: 8080}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  failureThreshold: 90
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
resources:
  {{- toYaml (get $root.Values (last .)).resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - {name: tmp, mountPath: /tmp}
{{- end -}}

{{- define "rayvitals.pod" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
serviceAccountName: {{ include "rayvitals.name" $root }}-{{ last . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
volumes:
  # The private key passes through here on its way into the TLS library, so it is not on disk.
  - name: tmp
    emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- end -}}

{{- define "rayvitals.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "rayvitals.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rayvitals.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end -}}

{{/* A ServiceAccount, bound to the Role and the ClusterRole of the same name. */}}
{{- define "rayvitals.account" -}}
{{- $root := first . -}}
{{- $name := printf "%s-%s" (include "rayvitals.name" $root) (last .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rayvitals.metadata" . | nindent 2 }}
{{- range $kind, $metadata := dict "ClusterRole" "rayvitals.clusterMetadata" "Role" "rayvitals.metadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include $metadata $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}
{{- end -}}
