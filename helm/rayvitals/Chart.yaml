apiVersion: v2
name: rayvitals
description: Finds what is wrong with a Ray cluster's environment, and names it
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars. An older API server would turn the probe into an init container that never ends.
kubeVersion: ">=1.29.0-0"
keywords: [ray, kuberay, diagnostics]
