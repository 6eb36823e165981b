# Prometheus alerts for Headroom. docs/telemetry.md says what to do about each.
groups:
  - name: headroom
    rules:
      # rate() needs two samples in its minute, which Prometheus's default scrape interval
      # of a minute does not give. The last two samples of a live series then stand in.
      - record: headroom:refusals:rate1m
        expr: >-
          sum by (job, instance, guard, reason, priority) (
            rate(headroom_refusals_total{shadow="false"}[1m])
            or (irate(headroom_refusals_total{shadow="false"}[3m]) and headroom_refusals_total)
          )

      - record: headroom:requests:rate1m
        expr: >-
          sum by (job, guard) (
            rate(headroom_requests_total[1m])
            or (irate(headroom_requests_total[3m]) and headroom_requests_total)
          )

      - alert: HeadroomRefusing
        expr: sum by (job, guard) (headroom:refusals:rate1m) > 100
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} refuses {{ $value | printf "%.0f" }} requests a second'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomShedding
        expr: sum by (job, guard) (headroom:refusals:rate1m{reason=~"overload|deadline|system"}) / headroom:requests:rate1m > 0.05
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} is overloaded and refuses {{ $value | humanizePercentage }} of its requests'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomCriticalRefused
        expr: sum by (job, guard) (headroom:refusals:rate1m{priority="critical", reason=~"overload|deadline|system"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.job }} is so overloaded that it refuses critical requests'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomNeedsInstances
        expr: avg by (job, guard) (avg_over_time(headroom_saturation{bottleneck="local"}[2m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} needs {{ $value | printf "%.1f" }} times its instances'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomDownstreamFull
        expr: avg by (job, guard) (avg_over_time(headroom_saturation{bottleneck="downstream"}[2m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'What {{ $labels.job }} waits on needs {{ $value | printf "%.1f" }} times its capacity'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomSystemCeiling
        expr: sum by (job, guard, instance) (headroom:refusals:rate1m{reason="system"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} is at a system ceiling, such as memory'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      # Not "open": each half-open probe would restart the timer.
      - alert: HeadroomBreakerNotClosed
        expr: min by (job, guard, breaker) (headroom_breaker_state{state="closed", shadow="false"}) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: 'Breaker {{ $labels.breaker }} of {{ $labels.job }} is not closed'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomStoreDown
        expr: sum by (job, guard, store) (headroom_store_down) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} instances of {{ $labels.job }} cannot reach {{ $labels.store }}'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomRulesRejected
        expr: sum by (job, guard) (headroom_rules_error) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} instances of {{ $labels.job }} could not load their latest rules'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomRulesDiffer
        expr: count by (job, guard) (count by (job, guard, version) (headroom_rules_loaded_at_seconds)) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} runs {{ $value }} versions of its rules'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts

      - alert: HeadroomDegraded
        expr: max by (job, guard) (headroom_degradation_level) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} is at degradation level {{ $value }}'
          runbook_url: https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts
