image:
  # Required. No image is published: build the Dockerfile and push it to a registry of your own.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's image. Probes run the Ray container's image, and pull nothing.
imagePullSecrets: []

namespaces:
  # false: cover every namespace but those labelled rayvitals.io/inject=false.
  # true: cover only those labelled rayvitals.io/inject=true.
  optIn: false

admission:
  # warn: kubectl prints what is wrong with a spec. enforce: a request that brings in an error is denied.
  mode: warn

probes:
  # The kill switch: running probes go idle, and new pods get none.
  paused: false

# Annotations for clusters that do not set them, without the rayvitals.io/ prefix. For example:
#   scratch-min-free: 20Gi
defaults: {}

# debug, info, warning or error.
logLevel: info

# There is one controller. While it is away, Ray is unaffected and the conditions stay as they are.
controller:
  resources:
    requests: {cpu: 100m, memory: 160Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# While no webhook replica answers, Ray pods start without a probe.
webhook:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podDisruptionBudget:
    enabled: true
