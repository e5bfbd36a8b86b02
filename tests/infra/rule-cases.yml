# For `promtool test rules`. Series have a sample a minute. Each case also lists all that fires, so no other alert may.
rule_files: [../../infra/prometheus/recording.yml, ../../infra/prometheus/alerts.yml]
group_eval_order: [crawlstream.recording, crawlstream.alerts]
evaluation_interval: 1m

tests:
  - name: a busy and healthy crawl, with many 404s and URLs that it declines
    interval: 1m
    input_series:
      - &up { series: 'up{job="crawlstream", instance="a"}', values: 1+0x40 }
      - { series: 'up{job="another", instance="z"}', values: 0+0x40 }
      - { series: 'process_start_time_seconds{job="another", instance="z"}', values: 0+60x40 }
      - { series: 'crawlstream_ready{job="crawlstream", instance="a"}', values: 1+0x40 }
      - { series: 'crawlstream_redis_up{job="crawlstream", instance="a"}', values: 1+0x40 }
      - &partitions { series: 'crawlstream_partitions{job="crawlstream", instance="a"}', values: 4+0x40 }
      - { series: 'crawlstream_partitions_owned{job="crawlstream", instance="a"}', values: 4+0x40 }
      - &fetchable { series: 'crawlstream_fetchable_urls{job="crawlstream", instance="a"}', values: 500+0x40 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+6000x40 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="4xx"}', values: 0+3960x40 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="5xx"}', values: 0+40x40 }
      - series: crawlstream_fetch_errors_total{job="crawlstream", instance="a", reason="private_address"}
        values: 0+900x40
      - series: crawlstream_unfetched_total{job="crawlstream", instance="a", reason="robots_disallowed"}
        values: 0+900x40
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="3.0"}', values: 0+9510x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="5.0"}', values: 0+9600x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="+Inf"}', values: 0+10000x40 }
      - { series: 'crawlstream_input_lag_records{job="crawlstream", instance="a", input="urls"}', values: 0+20x40 }
    promql_expr_test:
      - &never_any { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 40m, exp_samples: [] }
      - expr: round(1000 * job:crawlstream_success:ratio_rate5m)
        eval_time: 40m
        exp_samples: [{ labels: '{job="crawlstream"}', value: 996 }]

  - name: idle or paused, when success and the percentile have no value
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_frontier_urls{job="crawlstream", instance="a", kind="queued"}', values: 90000+0x40 }
      - { series: 'crawlstream_fetchable_urls{job="crawlstream", instance="a"}', values: 0+0x40 }
      - &no_answers { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 70+0x40 }
      - &no_5xx { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="5xx"}', values: 30+0x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="3.0"}', values: 10+0x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="+Inf"}', values: 100+0x40 }
    promql_expr_test:
      - *never_any
      - { expr: 'job:crawlstream_success:ratio_rate5m', eval_time: 40m, exp_samples: [] }
      - { expr: 'job:crawlstream_fetch_seconds:p95_rate5m', eval_time: 40m, exp_samples: [] }

  - name: polite, with a Crawl-delay of 20 minutes and a slow server
    interval: 1m
    input_series:
      - *up
      - *no_5xx
      - { series: 'crawlstream_fetchable_urls{job="crawlstream", instance="a"}', values: 0+0x17 1 1 0+0x17 1 1 0 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+0x19 1+0x19 2 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="3.0"}', values: 0+0x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="5.0"}', values: 0+0x19 1+0x19 2 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="+Inf"}', values: 0+0x19 1+0x19 2 }
    promql_expr_test: [*never_any]

  - name: a small crawl of one slow site, beside the probes of one host that is down
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+12x40 }
      - { series: 'crawlstream_fetch_errors_total{job="crawlstream", instance="a", reason="timeout"}', values: 0+2x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="3.0"}', values: 0+0x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="5.0"}', values: 0+12x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="+Inf"}', values: 0+12x40 }
    promql_expr_test: [*never_any]

  - name: a restart, a long recovery, a blip of Redis, a burst of errors and a burst of seeds
    interval: 1m
    input_series:
      - { series: 'up{job="crawlstream", instance="a"}', values: 1+0x4 0 0 1+0x33 }
      - { series: 'up{job="crawlstream", instance="b"}', values: 1+0x40 }
      - { series: 'process_start_time_seconds{job="crawlstream", instance="a"}', values: 1+0x4 _ _ 400+0x33 }
      - { series: 'crawlstream_ready{job="crawlstream", instance="a"}', values: 1+0x4 _ _ 0+0x9 1+0x23 }
      - series: crawlstream_recovery_remaining_records{job="crawlstream", instance="a"}
        values: 0+0x4 _ _ 1000-100x9 0+0x23
      - *partitions
      - { series: 'crawlstream_partitions_owned{job="crawlstream", instance="a"}', values: 4+0x4 0+0x3 4+0x31 }
      - { series: 'crawlstream_redis_up{job="crawlstream", instance="b"}', values: 1+0x9 0 0 1+0x28 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+600x4 _ _ 0+600x33 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="5xx"}', values: 0+0x19 500+0x20 }
      - series: crawlstream_input_lag_records{job="crawlstream", instance="b", input="seeds"}
        values: 0+0x11 9000000-100000x28
    promql_expr_test: [*never_any]

  - name: success of 99.4%, from statuses and errors on different workers
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+994x40 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="5xx"}', values: 0+3x40 }
      - { series: 'crawlstream_fetch_errors_total{job="crawlstream", instance="b", reason="timeout"}', values: 0+3x40 }
    promql_expr_test:
      - &only_one { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{ value: 1 }] }
    alert_rule_test:
      - { alertname: CrawlstreamSuccessLow, eval_time: 10m, exp_alerts: [] }
      - alertname: CrawlstreamSuccessLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: crawlstream, severity: warning }
            exp_annotations:
              summary: 99.4% of requests succeed.
              runbook: docs/operations.md#crawlstreamsuccesslow

  - name: our own network is down, so only the probes of eight hosts go out
    interval: 1m
    input_series:
      - *up
      - *no_answers
      - { series: 'crawlstream_fetch_errors_total{job="crawlstream", instance="a", reason="dns_error"}', values: 0+16x40 }
    promql_expr_test:
      - &only_two { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{ value: 2 }] }
    alert_rule_test:
      - alertname: CrawlstreamSuccessLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: crawlstream, severity: critical }
            exp_annotations: &none_succeed
              summary: 0% of requests succeed.
              runbook: docs/operations.md#crawlstreamsuccesslow
          - exp_labels: { job: crawlstream, severity: warning }
            exp_annotations: *none_succeed

  - name: 6% of fetches take over 3 s
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+100x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="3.0"}', values: 0+94x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="5.0"}', values: 0+96x40 }
      - { series: 'crawlstream_fetch_seconds_bucket{job="crawlstream", instance="a", le="+Inf"}', values: 0+100x40 }
    promql_expr_test: [*only_one]
    alert_rule_test:
      - { alertname: CrawlstreamFetchesSlow, eval_time: 10m, exp_alerts: [] }
      - alertname: CrawlstreamFetchesSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: crawlstream, severity: warning }
            exp_annotations:
              summary: The 95th percentile of fetches is 4s.
              runbook: docs/operations.md#crawlstreamfetchesslow

  - name: one worker stops fetching after 10 minutes, while another goes on
    interval: 1m
    input_series:
      - *up
      - *fetchable
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="a", class="2xx"}', values: 0+60x10 600+0x29 }
      - { series: 'crawlstream_fetchable_urls{job="crawlstream", instance="b"}', values: 500+0x40 }
      - { series: 'crawlstream_responses_total{job="crawlstream", instance="b", class="2xx"}', values: 0+60x40 }
    promql_expr_test: [*only_one]
    alert_rule_test:
      - { alertname: CrawlstreamStalled, eval_time: 18m, exp_alerts: [] }
      - alertname: CrawlstreamStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: crawlstream, instance: a, severity: critical }
            exp_annotations:
              summary: a may fetch 500 URLs, but has ended no request in 10 minutes.
              runbook: docs/operations.md#crawlstreamstalled

  - name: one input's lag grows, and another's is stuck
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_input_lag_records{job="crawlstream", instance="a", input="urls"}', values: 0+100x40 }
      - { series: 'crawlstream_input_lag_records{job="crawlstream", instance="b", input="urls"}', values: 0+100x40 }
      - { series: 'crawlstream_input_lag_records{job="crawlstream", instance="a", input="seeds"}', values: 5000+0x40 }
    promql_expr_test: [*only_two]
    alert_rule_test:
      - { alertname: CrawlstreamLagGrowing, eval_time: 20m, exp_alerts: [] }
      - alertname: CrawlstreamLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: crawlstream, input: urls, severity: warning }
            exp_annotations:
              summary: 6k records of urls are unread, and the number is not falling.
              runbook: docs/operations.md#crawlstreamlaggrowing
          - exp_labels: { job: crawlstream, input: seeds, severity: warning }
            exp_annotations:
              summary: 5k records of seeds are unread, and the number is not falling.
              runbook: docs/operations.md#crawlstreamlaggrowing

  - name: a worker is down and nobody takes its partitions, whatever another cluster owns
    interval: 1m
    input_series:
      - *up
      - *partitions
      - { series: 'up{job="crawlstream", instance="b"}', values: 0+0x40 }
      - { series: 'crawlstream_partitions_owned{job="crawlstream", instance="a"}', values: 2+0x40 }
      - { series: 'crawlstream_partitions{job="crawlstream-news", instance="n"}', values: 4+0x40 }
      - { series: 'crawlstream_partitions_owned{job="crawlstream-news", instance="n"}', values: 4+0x40 }
    promql_expr_test: [*only_two]
    alert_rule_test:
      - alertname: CrawlstreamWorkerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: crawlstream, instance: b, severity: warning }
            exp_annotations:
              summary: b does not answer.
              runbook: docs/operations.md#crawlstreamworkerdown
      - alertname: CrawlstreamPartitionsUnowned
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: crawlstream, severity: critical }
            exp_annotations:
              summary: No worker has 2 of the partitions, so their domains are not crawled.
              runbook: docs/operations.md#crawlstreampartitionsunowned

  - name: the last worker stops answering, and then discovery forgets it
    interval: 1m
    input_series:
      - { series: 'up{job="crawlstream", instance="a"}', values: 1+0x4 0+0x4 stale }
    promql_expr_test: [*only_one]
    alert_rule_test:
      - { alertname: CrawlstreamNoWorkers, eval_time: 6m, exp_alerts: [] }
      - alertname: CrawlstreamNoWorkers
        eval_time: 7m
        exp_alerts: &no_workers
          - exp_labels: { job: crawlstream, severity: critical }
            exp_annotations:
              summary: No worker answers, so nothing is crawled.
              runbook: docs/operations.md#crawlstreamnoworkers
      - { alertname: CrawlstreamNoWorkers, eval_time: 11m, exp_alerts: *no_workers }

  - name: a recovery that gets nowhere
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_ready{job="crawlstream", instance="a"}', values: 0+0x40 }
      - { series: 'crawlstream_recovery_remaining_records{job="crawlstream", instance="a"}', values: 700+0x40 }
    promql_expr_test: [*only_one]
    alert_rule_test:
      - alertname: CrawlstreamWorkerNotReady
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: crawlstream, instance: a, severity: warning }
            exp_annotations:
              summary: a is neither ready nor getting on with a recovery.
              runbook: docs/operations.md#crawlstreamworkernotready

  - name: a worker restarts between scrapes
    interval: 1m
    input_series:
      - *up
      - { series: 'process_start_time_seconds{job="crawlstream", instance="a"}', values: 1+0x7 2+0x7 3+0x7 4+0x16 }
    promql_expr_test: [*only_one]
    alert_rule_test:
      - { alertname: CrawlstreamWorkerRestarting, eval_time: 23m, exp_alerts: [] }
      - alertname: CrawlstreamWorkerRestarting
        eval_time: 24m
        exp_alerts:
          - exp_labels: { job: crawlstream, instance: a, severity: warning }
            exp_annotations:
              summary: a has restarted 3 times in 30 minutes.
              runbook: docs/operations.md#crawlstreamworkerrestarting

  - name: one worker cannot reach Redis
    interval: 1m
    input_series:
      - *up
      - { series: 'crawlstream_redis_up{job="crawlstream", instance="a"}', values: 0+0x40 }
      - { series: 'crawlstream_redis_up{job="crawlstream", instance="b"}', values: 1+0x40 }
    promql_expr_test: [*only_one]
    alert_rule_test:
      - alertname: CrawlstreamRedisDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: crawlstream, severity: warning }
            exp_annotations:
              summary: Redis does not answer 1 of the workers, so each keeps the shared limits by itself.
              runbook: docs/operations.md#crawlstreamredisdown
