apiVersion: v1
kind: Namespace
metadata:
  name: crawlstream
  labels:
    pod-security.kubernetes.io/enforce: restricted
