# For a RayCluster whose spec.networkPolicy denies egress: lets its probes report, and its pods use DNS.
# Add these rules to any that it has. A group listed under networkPolicy.workerGroups needs its own copy.
spec:
  networkPolicy:
    mode: DenyAll
    head:
      egressRules: &rules
        - to:
            - namespaceSelector:
                matchLabels: {kubernetes.io/metadata.name: rayvitals}
              podSelector:
                matchLabels:
                  app.kubernetes.io/name: rayvitals
                  app.kubernetes.io/component: controller
          ports:
            - {protocol: TCP, port: 8443}
        - to:
            - namespaceSelector:
                matchLabels: {kubernetes.io/metadata.name: kube-system}
          ports:
            - {protocol: UDP, port: 53}
            - {protocol: TCP, port: 53}
    worker:
      egressRules: *rules
