# pod.yaml has the rest of the pod.
apiVersion: apps/v1
kind: Deployment
metadata: {name: underlay-api}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: api}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: api}
      containers:
        - name: underlay
          args: [api]
          # Requests keep coming until every proxy has heard that the pod is going.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: underlay-api}
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: api}
---
apiVersion: v1
kind: Service
metadata: {name: underlay-api}
spec:
  selector: {app.kubernetes.io/name: underlay, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: underlay-api}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: underlay-api}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}
