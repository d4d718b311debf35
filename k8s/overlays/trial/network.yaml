apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: underlay-storage}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [postgres, seaweedfs]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: underlay}
      ports: [{port: 5432}, {port: 8333}]
