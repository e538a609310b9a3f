# For a namespace that denies egress by default: lets its probes report to the controller.
# Do not apply it elsewhere. A first egress policy on a pod denies all other egress.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-rayvitals-reports
spec:
  podSelector:
    matchExpressions:
      - {key: ray.io/node-type, operator: In, values: [head, worker]}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: rayvitals}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: rayvitals
              app.kubernetes.io/component: controller
      ports:
        - {protocol: TCP, port: 8443}
