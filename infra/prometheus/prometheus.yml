global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording.yml
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules take each scrape job whose name starts with crawlstream for one cluster: the workers of one --prefix.
  - job_name: crawlstream
    dns_sd_configs:
      - names: [worker] # Compose answers with the address of every replica
        type: A
        port: 6066
        refresh_interval: 15s
