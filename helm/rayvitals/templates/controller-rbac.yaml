{{- $component := list . "controller" -}}
{{ include "rayvitals.account" $component }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "rayvitals.clusterMetadata" $component | nindent 2 }}
rules:
  # Ray's pods and jobs' submitters, the head Services, and the namespaces' opt-out label.
  - apiGroups: [""]
    resources: [namespaces, pods, services]
    verbs: [list, watch]
  # To say that the head Service has no endpoints.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # To say which NetworkPolicy to suspect.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # To say that a claim is missing, or cannot be shared.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  # The jobs to follow, and their annotations.
  - apiGroups: [ray.io]
    resources: [rayjobs, raycronjobs]
    verbs: [list, watch]
  # The specs, annotations and statuses to judge.
  - apiGroups: [ray.io]
    resources: [rayclusters, rayservices]
    verbs: [get, list, watch]
  # Its conditions.
  - apiGroups: [ray.io]
    resources: [rayclusters/status, rayservices/status]
    verbs: [patch]
  # Its diagnoses, which are also its memory.
  - apiGroups: [rayvitals.io]
    resources: [raydiagnoses]
    verbs: [list, watch, create, patch, delete]
  # An Event for each fault, its end, and each failed job.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The probe's code. Server-side apply names the object, so even create is limited to this one.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rayvitals-probe]
    verbs: [create, patch]
  # To learn which pod a report comes from, if the API server's keys do not tell.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  {{- if include "rayvitals.attaches" . }}
  # With `probes.attach.enabled`: the pod to attach a probe to, and the address that the probe is to report to.
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get]
  # With `probes.attach.enabled`: the probe. An admission policy confines this to Ray pods and to the probe's code.
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  # With `probes.attach.enabled`: its credential. An admission policy confines this to Secrets of that one type.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rayvitals.metadata" $component | nindent 2 }}
rules:
  # The certificate that it shows to probes.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "rayvitals.secret" . | quote }}]
    verbs: [get]
