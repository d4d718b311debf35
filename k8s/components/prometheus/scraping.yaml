apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: underlay}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: underlay}
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: underlay-metrics}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: underlay}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
