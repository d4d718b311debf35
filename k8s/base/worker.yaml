# pod.yaml has the rest of the pod.
apiVersion: apps/v1
kind: Deployment
metadata: {name: underlay-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: underlay
          args: [worker]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: underlay-worker}
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: worker}
