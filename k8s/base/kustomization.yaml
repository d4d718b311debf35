# An overlay supplies the image, UNDERLAY_STORE_URL and the Secret `underlay`: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: underlay
resources: [namespace.yaml, api.yaml, worker.yaml, network.yaml]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: underlay
    literals:
      - UNDERLAY_METRICS_LISTEN=0.0.0.0:9464
