apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: crawlstream
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # no worker is ready while Kafka is away, which must not block a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: crawlstream
