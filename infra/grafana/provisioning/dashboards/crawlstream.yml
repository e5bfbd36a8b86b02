apiVersion: 1
providers:
  - name: crawlstream
    type: file
    options:
      path: /etc/grafana/dashboards
