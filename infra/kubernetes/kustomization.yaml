# Workers only: bring your own Kafka, Redis and Prometheus. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: crawlstream

resources:
  - namespace.yaml
  - service.yaml
  - statefulset.yaml
  - disruption-budget.yaml
  - autoscaler.yaml # needs KEDA

images:
  - name: crawlstream
    newName: registry.example.com/crawlstream # where you pushed the image of infra/Dockerfile
    newTag: changeme

# A change here renames the ConfigMap, which restarts the workers one at a time.
configMapGenerator:
  - name: crawlstream
    literals:
      - CRAWLSTREAM_PREFIX=crawl
      - CRAWLSTREAM_PARTITIONS=16
      - CRAWLSTREAM_RETENTION=7d
      - CRAWLSTREAM_LOG_FORMAT=json
      - CRAWLSTREAM_CONNECT_TIMEOUT=30
      # A pod that is back within this time keeps its partitions. One that is not holds them up for as long.
      - CRAWLSTREAM_SESSION_TIMEOUT=45

# A worker beyond the partition count would have nothing to do.
replacements:
  - source: { kind: ConfigMap, name: crawlstream, fieldPath: data.CRAWLSTREAM_PARTITIONS }
    targets:
      - select: { kind: ScaledObject }
        fieldPaths: [spec.maxReplicaCount]
