route:
  receiver: ticket
  group_by: [job, alertname] # one message, however many workers it concerns
  group_wait: 2m # long enough for the alert that names the cause to arrive and silence the others
  group_interval: 10m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: page
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 2h

# Until you fill these in, alerts are only shown on Alertmanager's own page.
receivers:
  - name: page
    # pagerduty_configs:
    #   - routing_key_file: /etc/alertmanager/pagerduty.secret
  - name: ticket
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack.secret
    #     channel: "#crawler"
    #     text: "{{ range .Alerts }}{{ .Annotations.summary }} See {{ .Annotations.runbook }}\n{{ end }}"

# A cause silences its effects. No warning silences a critical alert.
inhibit_rules:
  - source_matchers: [alertname="CrawlstreamNoWorkers"]
    target_matchers: [alertname=~"Crawlstream.+", alertname!="CrawlstreamNoWorkers"]
    equal: [job]
  - source_matchers: [severity="critical"]
    target_matchers: [severity="warning"]
    equal: [job, alertname]
  - source_matchers: [alertname="CrawlstreamStalled"]
    target_matchers: [alertname="CrawlstreamWorkerNotReady"]
    equal: [job, instance]
  - source_matchers: [alertname=~"CrawlstreamStalled|CrawlstreamPartitionsUnowned"]
    target_matchers: [alertname="CrawlstreamLagGrowing"]
    equal: [job]
  - source_matchers: [alertname="CrawlstreamSuccessLow", severity="critical"]
    target_matchers: [alertname="CrawlstreamFetchesSlow"]
    equal: [job]
