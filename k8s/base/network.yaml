# Nothing reaches the pods but the API's port. Egress is open, since only you know where the database, the store and
# any mirrors are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: underlay-closed}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: underlay}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: underlay-api}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: api}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
