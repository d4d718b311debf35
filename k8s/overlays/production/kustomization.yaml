# For your own PostgreSQL and bucket. Replace each example value, here and in ingress.yaml, and create the Secret
# `underlay`: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: underlay
resources: [../../base, ingress.yaml]
# components: [../../components/keda, ../../components/prometheus]
images:
  - {name: underlay, newName: registry.example.org/underlay, newTag: 0.1.0}
configMapGenerator:
  - name: underlay
    behavior: merge
    literals:
      - UNDERLAY_STORE_URL=s3://example-bucket/underlay
      - AWS_REGION=us-east-1
      - UNDERLAY_PUBLIC_URL=https://underlay.example.org
      - UNDERLAY_TRUSTED_PROXIES=1
