# The comment above each value is its entry in docs/values.md.

image:
  # Required. No image is published: build the Dockerfile and push it to a registry of your own.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # As `sha256:...`. It overrides the tag.
  digest: ""
  # `Always`, `IfNotPresent` or `Never`.
  pullPolicy: IfNotPresent

# For the operator's image, as `[{name: SECRET}]`. Probes run the Ray container's image, and pull nothing.
imagePullSecrets: []

namespaces:
  # Cover only the namespaces labelled `rayvitals.io/inject=true`. Otherwise, all but those labelled `false`.
  optIn: false

admission:
  # With `warn`, kubectl prints what is wrong with a spec. With `enforce`, a request that brings in an error is denied.
  mode: warn

probes:
  # The kill switch: running probes go idle, and new pods get none.
  paused: false

# Annotations for clusters that do not set them, without the prefix, as in `{scratch-min-free: 20Gi}`.
defaults: {}

# `debug`, `info`, `warning` or `error`. Logs are JSON, one object a line.
logLevel: info

certificates:
  certManager:
    # Have cert-manager issue the certificate. Otherwise the webhook does.
    enabled: false
    # An issuer of yours, as `{kind: ClusterIssuer, name: NAME}`. It must fill in `ca.crt`. If empty, the chart makes one.
    issuerRef: {}
  # A Secret of yours with `ca.crt`, `tls.crt` and `tls.key`, for the names `SERVICE.NAMESPACE.svc` of both Services.
  existingSecret: ""

networkPolicy:
  # Admit to the operator's pods only Ray pods' reports, admission reviews and scrapes.
  enabled: false
  # NetworkPolicy peers that may report besides Ray pods. For those with `hostNetwork`, give the nodes' `ipBlock`.
  reportsFrom: []
  # NetworkPolicy peers that may call the webhook: the API server. Anyone if empty.
  webhookFrom: []
  # NetworkPolicy peers that may read the metrics. Anyone if empty.
  metricsFrom: []

metrics:
  # Export the `rayvitals_pod_*` series. The alerts do not need them.
  perPod: true

serviceMonitor:
  # Have the Prometheus Operator scrape both processes.
  enabled: false
  # The release's if empty.
  namespace: ""
  # kube-prometheus-stack selects only those with `release: ITS_RELEASE_NAME`.
  labels: {}
  # How often to scrape.
  interval: 30s
  # How long a scrape may take. Prometheus decides if empty.
  scrapeTimeout: ""
  # Applied to the targets.
  relabelings: []
  # Applied to the samples.
  metricRelabelings: []

prometheusRule:
  # Ship the alerts as a PrometheusRule.
  enabled: false
  # The release's if empty.
  namespace: ""
  # kube-prometheus-stack selects only those with `release: ITS_RELEASE_NAME`.
  labels: {}

alerts:
  # Where your copy of docs/runbook.md is served. Each alert then links to its section.
  runbookUrl: ""
  # Added to every alert.
  labels: {}
  # For an alert's name, any of `enabled`, `for`, `severity`, `labels` and, where docs/monitoring.md lists one, `threshold`.
  rules: {}

grafana:
  # For the two ConfigMaps. The release's if empty.
  namespace: ""
  dashboard:
    # Ship the dashboard in a ConfigMap, for Grafana's sidecar.
    enabled: false
    # Those that the sidecar looks for.
    labels: {grafana_dashboard: "1"}
    # Such as the sidecar's folder annotation.
    annotations: {}
  alerts:
    # Ship the alerts as Grafana-managed ones, in a ConfigMap. Use this or `prometheusRule`, or each fires twice.
    enabled: false
    # Those that the sidecar looks for.
    labels: {grafana_alert: "1"}
    # The uid of Grafana's Prometheus data source.
    datasourceUid: prometheus
    # The Grafana folder for the rules.
    folder: Ray

status:
  # RBAC subjects that may read the controller's Deployment, as `rayvitals status` does to see that it runs.
  readers:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

cleanup:
  # After `helm uninstall`, run a Job that removes the conditions and the probe's ConfigMaps.
  enabled: true

controller:
  # There is one controller. While it is away, Ray is unaffected and the conditions stay as they are. It takes 100Mi, and 0.1Mi for each Ray pod.
  resources:
    requests: {cpu: 100m, memory: 160Mi}
    limits: {memory: 1Gi}
  # As in a pod. The hooks' pods are scheduled, labelled and annotated as the controller's.
  nodeSelector: {}
  # As in a pod.
  tolerations: []
  # As in a pod.
  affinity: {}
  # As in a pod.
  topologySpreadConstraints: []
  # As in a pod.
  priorityClassName: ""
  # Added to the pod.
  podAnnotations: {}
  # Added to the pod.
  podLabels: {}

webhook:
  # While none answers, Ray pods start without a probe, and specs are not checked.
  replicas: 2
  # For each replica.
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 256Mi}
  # As in a pod.
  nodeSelector: {}
  # As in a pod.
  tolerations: []
  # As in a pod.
  affinity: {}
  # If empty, the replicas prefer different nodes.
  topologySpreadConstraints: []
  # As in a pod.
  priorityClassName: ""
  # Added to the pods.
  podAnnotations: {}
  # Added to the pods.
  podLabels: {}
  podDisruptionBudget:
    # Let at most one replica be evicted at a time.
    enabled: true
