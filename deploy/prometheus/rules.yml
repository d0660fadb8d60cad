groups:
  # Each drift figure runs from 0 (like the validation images) to 1 (nothing in common with them).
  - name: inkpaw-drift
    rules:
      - record: model:inkpaw_predictions:increase10m
        expr: sum by (model) (increase(inkpaw_predictions_total[10m]))

      # Total variation distance between the shares of the labels.
      - record: model_measure:inkpaw_drift:ratio
        labels: {measure: labels}
        expr: |
          sum by (model) (abs(
            sum by (model, label) (increase(inkpaw_predictions_total[10m]))
              / on (model) group_left () (model:inkpaw_predictions:increase10m > 0)
            - max by (model, label) (inkpaw_baseline_label_share)
          )) / 2

      # The widest gap between the cumulative distributions, as in Kolmogorov and Smirnov's test.
      - record: model_measure:inkpaw_drift:ratio
        labels: {measure: confidence}
        expr: |
          max by (model) (abs(
            sum by (model, le) (increase(inkpaw_confidence_bucket[10m]))
              / on (model) group_left () (sum by (model) (increase(inkpaw_confidence_count[10m])) > 0)
            - max by (model, le) (label_replace(inkpaw_baseline_share{measure="confidence"}, "le", "$1", "bound", "(.*)"))
          ))

      - record: model_measure:inkpaw_drift:ratio
        labels: {measure: unfamiliarity}
        expr: |
          max by (model) (abs(
            sum by (model, le) (increase(inkpaw_unfamiliarity_bucket[10m]))
              / on (model) group_left () (sum by (model) (increase(inkpaw_unfamiliarity_count[10m])) > 0)
            - max by (model, le) (label_replace(inkpaw_baseline_share{measure="unfamiliarity"}, "le", "$1", "bound", "(.*)"))
          ))

      # Chance alone moves these figures by about 0.1 over 200 images, and by more over fewer.
      - alert: InkpawDrift
        expr: model_measure:inkpaw_drift:ratio > 0.3 and on (model) model:inkpaw_predictions:increase10m >= 200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Traffic to {{ $labels.model }} differs from its validation images in {{ $labels.measure }}"

  - name: inkpaw-service
    rules:
      - alert: InkpawDown
        expr: up{job="inkpaw"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Prometheus cannot scrape {{ $labels.instance }}"}

      - alert: InkpawErrors
        expr: |
          sum(rate(inkpaw_refusals_total{code=~"internal|model_unavailable"}[5m]))
            / sum(rate(inkpaw_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of requests fail through the server's own fault"}

      - alert: InkpawSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(inkpaw_request_seconds_bucket{route=~"/predict|/v2/.*/infer"}[5m]))) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The slowest 1% of predictions take over a second"}

      - alert: InkpawShedding
        expr: sum(rate(inkpaw_refusals_total{code="overloaded"}[5m])) / sum(rate(inkpaw_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of requests are shed: add replicas"}

      - alert: InkpawLoadFailed
        expr: max by (model) (inkpaw_load_failed) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A version of {{ $labels.model }} does not load: see the server's log"}

      - alert: InkpawKeyFileFailed
        expr: max(inkpaw_key_file_failed) > 0
        labels: {severity: critical}
        annotations: {summary: "The key file cannot be read, so its keys are refused"}

      - alert: InkpawGpuFallback
        expr: max by (model) (inkpaw_gpu_fallback) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} runs on the CPU although the GPU runtime is installed"}
