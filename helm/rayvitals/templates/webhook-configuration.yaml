apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "rayvitals.name" . }}
  labels:
    {{- include "rayvitals.labels" . | nindent 4 }}
webhooks:
  - name: inject.rayvitals.io
    admissionReviewVersions: [v1]
    # No caBundle: the webhook sets it, and a placeholder would show as drift in GitOps tools.
    clientConfig:
      service:
        name: {{ include "rayvitals.name" . }}-webhook
        namespace: {{ .Release.Namespace | quote }}
        path: /inject
    failurePolicy: Ignore
    timeoutSeconds: 2
    # To take the probe out again if a later webhook strips its restartPolicy.
    reinvocationPolicy: IfNeeded
    # It writes the probe's ConfigMap.
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - {key: ray.io/node-type, operator: In, values: [head, worker]}
    namespaceSelector:
      matchExpressions:
        {{- if .Values.namespaces.optIn }}
        - {key: rayvitals.io/inject, operator: In, values: ["true"]}
        {{- else }}
        - {key: rayvitals.io/inject, operator: NotIn, values: ["false"]}
        {{- end }}
