# For `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a well stream raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="streamsde"}', values: 1x90}
      - {series: streamsde_healthy, values: 1x90}
      - {series: streamsde_broker_connected, values: 1x90}
      - {series: streamsde_messages_shed_total, values: 0x90}
      - {series: 'streamsde_status{stream="a", status="ok"}', values: 1x90}
      - {series: 'streamsde_status{stream="a", status="stale"}', values: 0x90}
      - {series: 'streamsde_coverage{stream="a"}', values: 0.93x90}
      - {series: 'streamsde_band_level{stream="a"}', values: 0.95x90}
      - {series: 'streamsde_threshold_probability{stream="a", threshold="warm"}', values: 0.9x90}
      - {series: 'streamsde_alarm{stream="a", kind="threshold", name="warm", state="alarm"}', values: 0x90}
      - {series: 'streamsde_readings_total{stream="a", fate="learned"}', values: 0+60x90}
      - {series: 'streamsde_readings_total{stream="a", fate="outlier"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}

  - name: a lost broker is one alert, not one for each sensor
    interval: 1m
    input_series:
      - {series: 'up{job="streamsde"}', values: 1x9}
      - {series: streamsde_healthy, values: 0x9}
      - {series: streamsde_broker_connected, values: 0x9}
      - {series: 'streamsde_alarm{stream="a", kind="sensor", name="sensor", state="alarm"}', values: 1x9}
    promql_expr_test:
      - expr: &firing count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="StreamsdeUnhealthy"}', value: 1}]

  - name: a daemon that was never scraped is down
    interval: 1m
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="StreamsdeDown"}', value: 1}]}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="streamsde"}', values: 1x90}
      - {series: streamsde_broker_connected, values: 1x90}
      - {series: streamsde_messages_shed_total, values: 0+1x90}
      - {series: 'streamsde_alarm{stream="dead", kind="sensor", name="sensor", state="alarm"}', values: 1x90}
      - {series: 'streamsde_status{stream="poor", status="degraded"}', values: 1x90}
      - {series: 'streamsde_silenced{stream="defrosted"}', values: 1x90}
      - {series: 'streamsde_alarm{stream="defrosted", kind="threshold", name="warm", state="alarm"}', values: 1x90}
      - {series: 'streamsde_alarm{stream="odd", kind="unusual", name="unusual", state="notice"}', values: 1x90}
      - {series: 'streamsde_alarm{stream="past", kind="threshold", name="warm", state="alarm"}', values: 1x90}
      - {series: 'streamsde_alarm{stream="rising", kind="threshold", name="warm", state="warning"}', values: 1x90}
      - {series: 'streamsde_status{stream="narrow", status="ok"}', values: 1x90}
      - {series: 'streamsde_coverage{stream="narrow"}', values: 0.7x90}
      - {series: 'streamsde_band_level{stream="narrow"}', values: 0.95x90}
      - {series: 'streamsde_readings_total{stream="dirty", fate="learned"}', values: 0+6x90}
      - {series: 'streamsde_readings_total{stream="dirty", fate="malformed"}', values: 0+4x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="StreamsdeOverloaded"}', value: 1}
          - {labels: '{alertname="SensorDead", stream="dead"}', value: 1}
          - {labels: '{alertname="StreamDegraded", stream="poor"}', value: 1}
          - {labels: '{alertname="ThresholdPassed", stream="past"}', value: 1}
          - {labels: '{alertname="SensorUnusual", stream="odd"}', value: 1}
          - {labels: '{alertname="ThresholdAhead", stream="rising"}', value: 1}
          - {labels: '{alertname="BandsTooNarrow", stream="narrow"}', value: 1}
          - {labels: '{alertname="ReadingsUnusable", stream="dirty"}', value: 1}
