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

# Pull secrets for the operator's image, as `[{name: SECRET}]`. Probes use the Ray container's image.
imagePullSecrets: []

namespaces:
  # Cover only the namespaces labelled `rayvitals.io/inject=true`. Otherwise, all but those labelled `false`.
  optIn: false

kuberay:
  # KubeRay's version, in quotes, such as `"1.4"`. It decides which specs count as refused. If empty, it is [inferred](admission.md#kuberays-version).
  version: ""

admission:
  # With `warn`, kubectl prints what is wrong with a spec. With `enforce`, a request that introduces an error is denied.
  mode: warn

probes:
  # Running probes stop their checks, and new pods get no probe.
  paused: false
  attach:
    # Attach a probe to running pods that have none, or are seen only as their image. It needs Kubernetes 1.33 or later.
    enabled: false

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
  # Create NetworkPolicies that let only reports, admission reviews and scrapes reach the operator's pods.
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
  # Have the Prometheus Operator scrape the controller and the webhook.
  enabled: false
  # The release's namespace if empty.
  namespace: ""
  # kube-prometheus-stack selects only those with `release: ITS_RELEASE_NAME`.
  labels: {}
  # How often to scrape.
  interval: 30s
  # How long a scrape may take. Prometheus decides if empty.
  scrapeTimeout: ""
  # Relabeling rules for the targets.
  relabelings: []
  # Relabeling rules for the samples.
  metricRelabelings: []

prometheusRule:
  # Ship the alerts as a PrometheusRule.
  enabled: false
  # The release's namespace if empty.
  namespace: ""
  # kube-prometheus-stack selects only those with `release: ITS_RELEASE_NAME`.
  labels: {}

alerts:
  # Where your copy of docs/runbook.md is served. Each alert then links to its section.
  runbookUrl: ""
  # Added to every alert.
  labels: {}
  # Overrides by alert name: `enabled`, `for`, `severity`, `labels` and, if the alert has one, `threshold`.
  rules: {}

grafana:
  # The namespace of the two ConfigMaps. The release's namespace if empty.
  namespace: ""
  dashboard:
    # Ship the dashboard in a ConfigMap, for Grafana's sidecar.
    enabled: false
    # The labels that Grafana's sidecar looks for.
    labels: {grafana_dashboard: "1"}
    # The ConfigMap's annotations, such as the one that names a Grafana folder.
    annotations: {}
  alerts:
    # Ship the alerts as Grafana-managed ones, in a ConfigMap. Use this or `prometheusRule`, or each fires twice.
    enabled: false
    # The labels that Grafana's sidecar looks for.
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
  # The controller always has one replica. It needs about 100Mi of memory, plus 0.045Mi for each Ray pod.
  resources:
    requests: {cpu: 100m, memory: 160Mi}
    limits: {memory: 1Gi}
  # As in a pod. The clean-up and test pods get the controller's scheduling settings, labels and annotations too.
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
  # While no replica answers, Ray pods start without a probe, and specs are not checked.
  replicas: 2
  # The port of its pods that the API server calls, 1024 or above. A private GKE cluster's firewall allows 10250.
  port: 8443
  # The port of its pods for metrics and health checks. If 0, it is 8080, or `port` + 1 on the host's network.
  metricsPort: 0
  # Run on the nodes' network, for an API server that [cannot reach pods](install.md#if-the-api-server-cannot-reach-the-webhook). Each replica needs a node of its own.
  hostNetwork: false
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
