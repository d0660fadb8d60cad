# promtool test rules rules.test.yml
rule_files: [rules.yml]

tests:
  - name: a healthy service raises nothing, and neither do a few odd images
    interval: 1m
    input_series:
      - {series: 'up{job="inkpaw"}', values: 1x20}
      - {series: 'inkpaw_requests_total{route="/predict",status="200"}', values: 0+1000x20}
      - {series: 'inkpaw_refusals_total{code="not_an_image"}', values: 0+500x20}
      - {series: 'inkpaw_refusals_total{code="overloaded"}', values: 0+1x20}
      - {series: 'inkpaw_request_seconds_bucket{route="/predict",le="0.01"}', values: 0+1000x20}
      - {series: 'inkpaw_request_seconds_bucket{route="/predict",le="+Inf"}', values: 0+1000x20}
      - {series: 'inkpaw_load_failed{model="pets"}', values: 0x20}
      - {series: 'inkpaw_gpu_fallback{model="pets"}', values: 0x20}
      - {series: 'inkpaw_predictions_total{model="pets",label="cat"}', values: 0+5x20}
      - {series: 'inkpaw_predictions_total{model="pets"}', values: 0+5x20}
      - {series: 'inkpaw_baseline_label_share{model="pets",label="cat"}', values: 1x20}
      - {series: 'inkpaw_baseline_label_share{model="pets"}', values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: every fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="inkpaw"}', values: 0x20}
      - {series: 'inkpaw_requests_total{route="/predict",status="200"}', values: 0+1000x20}
      - {series: 'inkpaw_refusals_total{code="internal"}', values: 0+50x20}
      - {series: 'inkpaw_refusals_total{code="overloaded"}', values: 0+50x20}
      - {series: 'inkpaw_request_seconds_bucket{route="/predict",le="1.0"}', values: 0+900x20}
      - {series: 'inkpaw_request_seconds_bucket{route="/predict",le="2.5"}', values: 0+1000x20}
      - {series: 'inkpaw_request_seconds_bucket{route="/predict",le="+Inf"}', values: 0+1000x20}
      - {series: 'inkpaw_load_failed{model="pets"}', values: 1x20}
      - {series: 'inkpaw_gpu_fallback{model="pets"}', values: 1x20}
      - {series: 'inkpaw_predictions_total{model="pets",label="cat"}', values: 0+50x20}
      - {series: 'inkpaw_predictions_total{model="pets"}', values: 0+50x20}
      - {series: 'inkpaw_baseline_label_share{model="pets",label="cat"}', values: 1x20}
      - {series: 'inkpaw_baseline_label_share{model="pets"}', values: 0x20}
      - {series: 'inkpaw_confidence_bucket{model="pets",le="0.9"}', values: 0+60x20}
      - {series: 'inkpaw_confidence_count{model="pets"}', values: 0+100x20}
      - {series: 'inkpaw_baseline_share{model="pets",measure="confidence",bound="0.9"}', values: 0.1x20}
      - {series: 'inkpaw_unfamiliarity_bucket{model="pets",le="1.0"}', values: 0+50x20}
      - {series: 'inkpaw_unfamiliarity_count{model="pets"}', values: 0+100x20}
      - {series: 'inkpaw_baseline_share{model="pets",measure="unfamiliarity",bound="1.0"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="InkpawDown"}', value: 1}
          - {labels: '{alertname="InkpawDrift"}', value: 3}
          - {labels: '{alertname="InkpawErrors"}', value: 1}
          - {labels: '{alertname="InkpawGpuFallback"}', value: 1}
          - {labels: '{alertname="InkpawLoadFailed"}', value: 1}
          - {labels: '{alertname="InkpawShedding"}', value: 1}
          - {labels: '{alertname="InkpawSlow"}', value: 1}
