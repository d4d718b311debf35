# Everything in one namespace, to try it out. The secrets are public, and the data goes when a pod does.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Never production's, whose Secret has the same name.
namespace: underlay-trial
resources: [../../base, postgres.yaml, seaweedfs.yaml, network.yaml]
images:
  - {name: underlay, newTag: local}
configMapGenerator:
  - name: underlay
    behavior: merge
    literals:
      - UNDERLAY_STORE_URL=s3://underlay
      - AWS_ENDPOINT_URL=http://seaweedfs:8333
      - AWS_EC2_METADATA_DISABLED=true
      # Clients outside the cluster cannot reach the store.
      - UNDERLAY_PROXY_FILES=true
secretGenerator:
  - name: underlay
    options: {disableNameSuffixHash: true}
    literals:
      - UNDERLAY_ADMIN_TOKEN=ul_trial
      - UNDERLAY_SIGNING_KEY=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA
      - UNDERLAY_DATABASE_URL=postgres://underlay:underlay@postgres/underlay
      - POSTGRES_PASSWORD=underlay
      - AWS_ACCESS_KEY_ID=underlay
      - AWS_SECRET_ACCESS_KEY=underlay
patches:
  # Small enough for a laptop's one node.
  - target: {kind: Deployment, name: underlay-.*}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 100m, memory: 256Mi}}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 2}
  # The operator's token is public, so other namespaces are kept out. Port forwarding still gets in.
  - target: {kind: NetworkPolicy, name: underlay-api}
    patch: |
      - {op: add, path: /spec/ingress/0/from, value: [{podSelector: {}}]}
