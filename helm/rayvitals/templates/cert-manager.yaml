{{- if .Values.certificates.certManager.enabled }}
{{- $name := include "rayvitals.name" . }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (printf "%s-ca" $name) }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "rayvitals.metadata" (list . "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "rayvitals.metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: rayvitals CA
  secretName: {{ $name }}-ca
  duration: 87600h
  # Running probes have pinned this authority, so a renewal must keep its key.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "rayvitals.metadata" (list . "ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "rayvitals.metadata" (list . "server") | nindent 2 }}
spec:
  secretName: {{ include "rayvitals.secret" . }}
  dnsNames:
    - {{ $name }}-webhook.{{ .Release.Namespace }}.svc
    - {{ $name }}-controller.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
