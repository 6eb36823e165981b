# Prometheus alerts for Headroom. docs/telemetry.md says what to do about each.
groups:
  - name: headroom
    rules:
      - alert: HeadroomRefusing
        expr: sum by (job, guard) (rate(headroom_refusals_total{shadow="false"}[1m])) > 100
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} refuses {{ $value | printf "%.0f" }} requests a second'

      - alert: HeadroomCriticalRefused
        expr: sum by (job, guard) (rate(headroom_refusals_total{shadow="false", priority="critical", reason=~"overload|deadline|system"}[1m])) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.job }} is so overloaded that it refuses critical requests'

      - alert: HeadroomNeedsInstances
        expr: avg by (job, guard) (avg_over_time(headroom_saturation{bottleneck="local"}[1m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} needs {{ $value | printf "%.1f" }} times its instances'

      - alert: HeadroomDownstreamFull
        expr: avg by (job, guard) (avg_over_time(headroom_saturation{bottleneck="downstream"}[1m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'What {{ $labels.job }} waits on needs {{ $value | printf "%.1f" }} times its capacity'

      - alert: HeadroomSystemCeiling
        expr: sum by (job, guard, instance) (rate(headroom_refusals_total{shadow="false", reason="system"}[1m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} is at a system ceiling, such as memory'

      # Not "open": each half-open probe would restart the timer.
      - alert: HeadroomBreakerNotClosed
        expr: min by (job, guard, breaker) (headroom_breaker_state{state="closed"}) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: 'Breaker {{ $labels.breaker }} of {{ $labels.job }} is not closed'

      - alert: HeadroomStoreDown
        expr: sum by (job, guard, store) (headroom_store_down) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} instances of {{ $labels.job }} cannot reach {{ $labels.store }}'

      - alert: HeadroomRulesRejected
        expr: sum by (job, guard) (headroom_rules_error) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} instances of {{ $labels.job }} could not load their latest rules'

      - alert: HeadroomRulesDiffer
        expr: count by (job, guard) (count by (job, guard, version) (headroom_rules_loaded_at_seconds)) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} runs {{ $value }} versions of its rules'

      - alert: HeadroomDegraded
        expr: max by (job, guard) (headroom_degradation_level) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} is at degradation level {{ $value }}'
