apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: underlay-worker}
spec:
  scaleTargetRef: {name: underlay-worker}
  # Never none: workers also restart lost jobs and expire sessions.
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: postgresql
      authenticationRef: {name: underlay-database}
      metadata:
        query: SELECT COUNT(*) FROM work WHERE state IN ('queued', 'running')
        # For each worker: two jobs running, and two waiting.
        targetQueryValue: "4"
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: underlay-database}
spec:
  secretTargetRef:
    - {parameter: connection, name: underlay, key: UNDERLAY_DATABASE_URL}
