# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy cluster with one passing fault is quiet
    interval: 1m
    input_series:
      - {series: underlay_build_info, values: 1x60}
      - {series: underlay_database_up, values: 1x60}
      - {series: underlay_workers, values: 2x60}
      - {series: underlay_store_failures_total, values: 0x30 1x30}
      - {series: underlay_job_retries_total, values: 0x30 2x30}
      - {series: 'underlay_http_request_duration_seconds_count{status="200"}', values: 0+1000x60}
      - {series: 'underlay_http_request_duration_seconds_count{status="503"}', values: 0+10x60}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 1h
        exp_samples: []

  - name: every fault at once sets off every alert but the first
    interval: 1m
    input_series:
      - {series: underlay_build_info, values: 1x60}
      - {series: 'underlay_database_up{instance="a"}', values: 0x60}
      - {series: 'underlay_database_up{instance="b"}', values: 1x60}
      - {series: 'underlay_workers{instance="a"}', values: 2x60}
      - {series: 'underlay_workers{instance="b"}', values: 0x60}
      - {series: underlay_store_failures_total, values: 0+1x60}
      - {series: underlay_job_retries_total, values: 0+5x60}
      - {series: 'underlay_http_request_duration_seconds_count{status="503"}', values: 0+10x60}
      - {series: 'underlay_http_request_duration_seconds_bucket{method="GET",le="10"}', values: 0+10x60}
      - {series: 'underlay_http_request_duration_seconds_bucket{method="GET",le="+Inf"}', values: 0+10x60}
      - {series: 'underlay_queue_oldest_seconds{kind="range"}', values: 0+60x60}
      - {series: 'underlay_sessions{state="failed"}', values: 1x60}
      - {series: underlay_mirror_lag_seconds, values: 3000+60x60}
      - {series: underlay_mirrors_failing, values: 1x60}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{value: 10}]

  - name: silence sets off the first
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="UnderlayDown"}', value: 1}]
