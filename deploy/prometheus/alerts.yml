# docs/runbook.md says what to do about each. Every process reports the gauges that come from the database, hence `max`.
groups:
  - name: underlay
    rules:
      - alert: UnderlayDown
        expr: absent(underlay_build_info)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No Underlay process is being scraped}

      - alert: UnderlayDatabaseDown
        expr: underlay_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot read the database"}

      - alert: UnderlayStoreFailing
        expr: sum(increase(underlay_store_failures_total[5m])) > 0
        for: 6m
        labels: {severity: critical}
        annotations: {summary: Calls to the store keep failing}

      - alert: UnderlayServerErrors
        expr: |
          sum(rate(underlay_http_request_duration_seconds_count{status=~"5.."}[5m]))
            / sum(rate(underlay_http_request_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of requests get a 5xx answer}

      - alert: UnderlaySlowReads
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(underlay_http_request_duration_seconds_bucket{method="GET"}[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Over 1% of reads take more than 2.5 seconds}

      - alert: UnderlayNoWorkers
        expr: max(underlay_workers and underlay_database_up == 1) == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: No worker is running}

      - alert: UnderlayQueueStalled
        expr: max by (kind) (underlay_queue_oldest_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.kind }} job has waited over 15 minutes"}

      - alert: UnderlayJobsRetrying
        expr: sum(increase(underlay_job_retries_total[15m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Jobs keep being tried again}

      - alert: UnderlayCommitsFailed
        expr: max(underlay_sessions{state="failed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A commit failed through no fault of its publisher}

      - alert: UnderlayMirrorBehind
        expr: max(underlay_mirror_lag_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A mirror lacks a version that is over an hour old}

      - alert: UnderlayMirrorFailing
        expr: max(underlay_mirrors_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Copying to a mirror keeps failing}
