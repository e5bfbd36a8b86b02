# The label `job` is Prometheus's scrape job, not a crawl's job.
groups:
  - name: crawlstream.recording
    rules:
      # Every try counts, robots.txt and retries too. What the address guard refused was never sent.
      - record: instance:crawlstream_requests:rate5m
        expr: |
          sum by (job, instance) (
            rate(crawlstream_responses_total[5m])
            or rate(crawlstream_fetch_errors_total{reason!="private_address"}[5m])
          )

      - record: job:crawlstream_requests:rate5m
        expr: sum by (job) (instance:crawlstream_requests:rate5m)

      # A 404, 403 or 429 is the site's considered answer, so it is no failure.
      - record: job:crawlstream_failed_requests:rate5m
        expr: |
          sum by (job) (
            rate(crawlstream_responses_total{class="5xx"}[5m])
            or rate(crawlstream_fetch_errors_total{reason!="private_address"}[5m])
          )

      # With no requests it has no value, rather than 0 or NaN.
      - record: job:crawlstream_success:ratio_rate5m
        expr: 1 - job:crawlstream_failed_requests:rate5m / (job:crawlstream_requests:rate5m > 0)

      # A bucket ends at 3 s, so whether this is over 3 is exact, although the value is an estimate.
      - record: job:crawlstream_fetch_seconds:p95_rate5m
        expr: histogram_quantile(0.95, sum by (job, le) (rate(crawlstream_fetch_seconds_bucket[5m]))) >= 0

      - record: job_input:crawlstream_input_lag_records:sum
        expr: sum by (job, input) (crawlstream_input_lag_records)

      # Workers are scraped at different moments, so one that moves can be counted twice.
      - record: job:crawlstream_partitions_unowned:sum
        expr: clamp_min(max by (job) (crawlstream_partitions) - sum by (job) (crawlstream_partitions_owned), 0)
