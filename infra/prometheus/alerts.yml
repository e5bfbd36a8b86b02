# critical: some or all of the crawl stands still. warning: it goes on, but needs a look.
groups:
  - name: crawlstream.alerts
    rules:
      - alert: CrawlstreamNoWorkers
        # Discovery forgets a worker that has stopped, so there may be no `up` at all.
        expr: max by (job) (up{job=~"crawlstream.*"}) == 0 or absent(up{job="crawlstream"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No worker answers, so nothing is crawled.
          runbook: docs/operations.md#crawlstreamnoworkers

      - alert: CrawlstreamPartitionsUnowned
        expr: job:crawlstream_partitions_unowned:sum > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No worker has {{ $value }} of the partitions, so their domains are not crawled."
          runbook: docs/operations.md#crawlstreampartitionsunowned

      - alert: CrawlstreamStalled
        # URLs that wait for a pause, a long delay or a breaker are queued, but not fetchable.
        expr: crawlstream_fetchable_urls >= 1 and on (job, instance) instance:crawlstream_requests:rate5m == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} may fetch {{ $value | humanize }} URLs, but has ended no request in 10 minutes."
          runbook: docs/operations.md#crawlstreamstalled

      - alert: CrawlstreamSuccessLow
        # One host that is down is probed ten times in 5 minutes, which would be enough to fail a slow crawl.
        expr: job:crawlstream_success:ratio_rate5m < 0.995 and job:crawlstream_failed_requests:rate5m * 300 >= 20
        for: 10m
        labels:
          severity: warning
        annotations: &success
          summary: "{{ $value | humanizePercentage }} of requests succeed."
          runbook: docs/operations.md#crawlstreamsuccesslow

      - alert: CrawlstreamSuccessLow
        # When our own network fails, every breaker opens and nothing is fetchable, so it is no stall.
        expr: job:crawlstream_success:ratio_rate5m < 0.5 and job:crawlstream_failed_requests:rate5m * 300 >= 60
        for: 10m
        labels:
          severity: critical
        annotations: *success

      - alert: CrawlstreamFetchesSlow
        expr: job:crawlstream_fetch_seconds:p95_rate5m > 3 and job:crawlstream_requests:rate5m * 300 >= 100
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The 95th percentile of fetches is {{ $value | humanizeDuration }}."
          runbook: docs/operations.md#crawlstreamfetchesslow

      - alert: CrawlstreamLagGrowing
        # `for` is longer than the offset, so a burst of seeds that is being worked off does not count.
        expr: |
          job_input:crawlstream_input_lag_records:sum > 1000
          and job_input:crawlstream_input_lag_records:sum >= job_input:crawlstream_input_lag_records:sum offset 10m
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize }} records of {{ $labels.input }} are unread, and the number is not falling."
          runbook: docs/operations.md#crawlstreamlaggrowing

      - alert: CrawlstreamWorkerDown
        expr: up{job=~"crawlstream.*"} == 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook: docs/operations.md#crawlstreamworkerdown

      - alert: CrawlstreamWorkerNotReady
        expr: crawlstream_ready == 0 unless delta(crawlstream_recovery_remaining_records[2m]) < 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is neither ready nor getting on with a recovery."
          runbook: docs/operations.md#crawlstreamworkernotready

      - alert: CrawlstreamWorkerRestarting
        expr: changes(process_start_time_seconds{job=~"crawlstream.*"}[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
          runbook: docs/operations.md#crawlstreamworkerrestarting

      - alert: CrawlstreamRedisDown
        expr: count by (job) (crawlstream_redis_up == 0)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Redis does not answer {{ $value }} of the workers, so each keeps the shared limits by itself."
          runbook: docs/operations.md#crawlstreamredisdown
