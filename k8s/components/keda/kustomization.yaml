# Scales the workers on the depth of the queue. It needs KEDA.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaling.yaml]
patches:
  # Or every apply would undo the scaling.
  - target: {kind: Deployment, name: underlay-worker}
    patch: |
      - {op: remove, path: /spec/replicas}
