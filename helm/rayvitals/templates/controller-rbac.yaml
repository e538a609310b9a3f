{{- $component := list . "controller" -}}
{{ include "rayvitals.account" $component }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "rayvitals.clusterMetadata" $component | nindent 2 }}
rules:
  # The pods, the head Services, and the namespaces' opt-out label.
  - apiGroups: [""]
    resources: [namespaces, pods, services]
    verbs: [list, watch]
  # To say that the head Service has no endpoints, and which NetworkPolicy to suspect.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # To say that a claim is missing, or cannot be shared.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  # The owners' annotations.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices]
    verbs: [list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The probe's code. Server-side apply names the object, so even create is limited to this one.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [rayvitals-probe]
    verbs: [create, patch]
  # To learn which pod a report comes from.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rayvitals.metadata" $component | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "rayvitals.name" . }}-tls]
    verbs: [get]
