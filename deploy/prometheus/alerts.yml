groups:
  - name: streamsde
    rules:
      - alert: StreamsdeDown
        expr: up{job="streamsde"} == 0 or absent(up{job="streamsde"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: streamsde does not answer, so no sensor is being watched

      - alert: StreamsdeUnhealthy
        expr: streamsde_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: streamsde has lost its broker, cannot notify, or has another problem; its dashboard says which

      - alert: StreamsdeOverloaded
        expr: increase(streamsde_messages_shed_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: streamsde gets more messages than it can store, and drops some

      # The next four pass on the daemon's own alarms. The wait outlasts those that a backlog raises and clears again.
      - alert: ThresholdPassed
        expr: >-
          streamsde_alarm{kind="threshold", state="alarm"} == 1
          unless on (job, instance, stream) streamsde_silenced == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is past its threshold {{ $labels.name }}"

      - alert: ThresholdAhead
        expr: >-
          streamsde_alarm{kind="threshold", state="warning"} == 1
          unless on (job, instance, stream) streamsde_silenced == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is foreseen to pass its threshold {{ $labels.name }} and stay past it"

      # Without its broker no sensor is heard, and StreamsdeUnhealthy says so once.
      - alert: SensorDead
        expr: >-
          streamsde_alarm{kind="sensor"} == 1 and on (job, instance) streamsde_broker_connected == 1
          unless on (job, instance, stream) streamsde_silenced == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is dead, stuck or faulty"

      - alert: SensorUnusual
        expr: streamsde_alarm{kind="unusual"} == 1 unless on (job, instance, stream) streamsde_silenced == 1
        for: 30s
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.stream }} behaves unusually; `streamsde alarms` says how"

      - alert: StreamDegraded
        expr: streamsde_status{status="degraded"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: the forecasts of {{ $labels.stream }} are degraded; its status gives the reason

      - alert: BandsTooNarrow
        expr: >-
          streamsde_coverage < streamsde_band_level - 0.1
          and on (job, instance, stream) streamsde_status{status="ok"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: the bands of {{ $labels.stream }} hold only {{ $value | humanizePercentage }} of its readings

      - alert: ReadingsUnusable
        expr: >-
          sum without (fate) (rate(streamsde_readings_total{fate!~"learned|duplicate"}[30m]))
          / sum without (fate) (rate(streamsde_readings_total[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the readings of {{ $labels.stream }} cannot be learned"
