apiVersion: v1
kind: Service
metadata:
  name: crawlstream
  labels:
    app.kubernetes.io/name: crawlstream
spec:
  clusterIP: None
  publishNotReadyAddresses: true # Prometheus must also find a worker that is recovering
  selector:
    app.kubernetes.io/name: crawlstream
  ports:
    - name: http
      port: 6066
      targetPort: http
