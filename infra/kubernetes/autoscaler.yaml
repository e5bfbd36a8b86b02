apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: crawlstream
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: crawlstream
  minReplicaCount: 2 # never 0: the workers themselves report the backlog
  maxReplicaCount: 2 # kustomization.yaml replaces it with the partition count
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090 # yours
        # A domain has one owner, so one huge queue must not call up every worker: each asks for one more at most.
        query: sum(clamp_max(crawlstream_fetchable_urls{job="crawlstream"}, 12000))
        threshold: "6000" # the URLs that one worker should fetch in a minute
        ignoreNullValues: "false" # no data is a fault, not an empty frontier
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, which stand still until their tables are restored.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
          policies:
            - { type: Percent, value: 100, periodSeconds: 300 }
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies:
            - { type: Pods, value: 1, periodSeconds: 600 }
