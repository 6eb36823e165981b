# For promtool test rules. Each alert stays quiet until its time has passed, and fires for the job shop alone.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - name: instances are summed; shadow and exactly 100 a second do not count
    interval: 15s
    input_series:
      - series: headroom_refusals_total{job="shop", instance="a", guard="default", shadow="false", reason="overload"}
        values: 0+900x40
      - series: headroom_refusals_total{job="shop", instance="b", guard="default", shadow="false", reason="rate_limit"}
        values: 0+900x40
      - series: headroom_refusals_total{job="edge", instance="a", guard="default", shadow="false"}
        values: 0+1500x40
      - series: headroom_refusals_total{job="edge", instance="a", guard="default", shadow="true"}
        values: 0+9000x40
    alert_rule_test:
      - {alertname: HeadroomRefusing, eval_time: 2m}
      - alertname: HeadroomRefusing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'shop refuses 120 requests a second', runbook_url: &runbook 'https://github.com/headroom/headroom/blob/main/docs/telemetry.md#alerts'}

  - name: scrapes a minute apart are enough, and an instance that has gone counts no longer
    interval: 1m
    input_series:
      - series: headroom_refusals_total{job="shop", instance="a", guard="default", shadow="false", reason="overload"}
        values: 0+9000x10
      - series: headroom_refusals_total{job="edge", instance="a", guard="default", shadow="false", reason="overload"}
        values: 0 0 9000 18000 stale
    alert_rule_test:
      - alertname: HeadroomRefusing
        eval_time: 4m30s
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'shop refuses 150 requests a second', runbook_url: *runbook}

  - name: a small service is heard too; a quota at work is no overload
    interval: 15s
    input_series:
      - series: headroom_refusals_total{job="shop", instance="a", guard="default", shadow="false", reason="overload"}
        values: 0+15x40
      - series: headroom_requests_total{job="shop", instance="a", guard="default", result="refused"}
        values: 0+15x40
      - series: headroom_requests_total{job="shop", instance="b", guard="default", result="success"}
        values: 0+45x40
      - series: headroom_refusals_total{job="edge", instance="a", guard="default", shadow="false", reason="rate_limit"}
        values: 0+15x40
      - series: headroom_requests_total{job="edge", instance="a", guard="default", result="refused"}
        values: 0+15x40
    alert_rule_test:
      - {alertname: HeadroomShedding, eval_time: 2m}
      - alertname: HeadroomShedding
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'shop is overloaded and refuses 25% of its requests', runbook_url: *runbook}

  - name: a quota that refuses a critical request is no overload
    interval: 15s
    input_series:
      - series: headroom_refusals_total{job="shop", instance="a", guard="default", shadow="false", priority="critical", reason="overload"}
        values: 0+1x40
      - series: headroom_refusals_total{job="edge", instance="a", guard="default", shadow="false", priority="critical", reason="rate_limit"}
        values: 0+9x40
      - series: headroom_refusals_total{job="edge", instance="a", guard="default", shadow="false", priority="normal", reason="overload"}
        values: 0+9x40
    alert_rule_test:
      - {alertname: HeadroomCriticalRefused, eval_time: 2m}
      - alertname: HeadroomCriticalRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: shop, guard: default}
            exp_annotations: {summary: 'shop is so overloaded that it refuses critical requests', runbook_url: *runbook}

  - name: a full database asks for no instances
    interval: 15s
    input_series:
      - series: headroom_saturation{job="shop", instance="a", guard="default", bottleneck="local"}
        values: 2x40
      - series: headroom_saturation{job="shop", instance="b", guard="default", bottleneck="local"}
        values: 4x40
      - series: headroom_saturation{job="edge", instance="a", guard="default", bottleneck="local"}
        values: 0.95x40
      - series: headroom_saturation{job="edge", instance="a", guard="default", bottleneck="downstream"}
        values: 5x40
    alert_rule_test:
      - {alertname: HeadroomNeedsInstances, eval_time: 4m}
      - alertname: HeadroomNeedsInstances
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'shop needs 3.0 times its instances', runbook_url: *runbook}

  - name: a full CPU is not downstream
    interval: 15s
    input_series:
      - series: headroom_saturation{job="shop", instance="a", guard="default", bottleneck="downstream"}
        values: 3x40
      - series: headroom_saturation{job="edge", instance="a", guard="default", bottleneck="local"}
        values: 3x40
    alert_rule_test:
      - {alertname: HeadroomDownstreamFull, eval_time: 4m}
      - alertname: HeadroomDownstreamFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'What shop waits on needs 3.0 times its capacity', runbook_url: *runbook}

  - name: only the instance at its ceiling is named
    interval: 15s
    input_series:
      - series: headroom_refusals_total{job="shop", instance="a", guard="default", shadow="false", reason="system"}
        values: 0+5x40
      - series: headroom_refusals_total{job="shop", instance="b", guard="default", shadow="false", reason="overload"}
        values: 0+5x40
    alert_rule_test:
      - {alertname: HeadroomSystemCeiling, eval_time: 4m}
      - alertname: HeadroomSystemCeiling
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default, instance: a}
            exp_annotations: {summary: 'a is at a system ceiling, such as memory', runbook_url: *runbook}

  - name: half-open probes do not restart the timer; a short trip and a breaker in shadow are quiet
    interval: 15s
    input_series:
      - series: headroom_breaker_state{job="shop", instance="a", guard="default", breaker="stock", state="closed", shadow="false"}
        values: 0x8
      - series: headroom_breaker_state{job="shop", instance="a", guard="default", breaker="stock", state="open", shadow="false"}
        values: 1 0 1 0 1 0 1 0 1
      - series: headroom_breaker_state{job="shop", instance="a", guard="default", breaker="stock", state="half_open", shadow="false"}
        values: 0 1 0 1 0 1 0 1 0
      - series: headroom_breaker_state{job="shop", instance="b", guard="default", breaker="stock", state="closed", shadow="false"}
        values: 1x8
      - series: headroom_breaker_state{job="shop", instance="a", guard="default", breaker="mail", state="closed", shadow="false"}
        values: 1 0 0 1 1 0 0 1 1
      - series: headroom_breaker_state{job="shop", instance="a", guard="default", breaker="trial", state="closed", shadow="true"}
        values: 0x8
    alert_rule_test:
      - {alertname: HeadroomBreakerNotClosed, eval_time: 45s}
      - alertname: HeadroomBreakerNotClosed
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: critical, job: shop, guard: default, breaker: stock}
            exp_annotations: {summary: 'Breaker stock of shop is not closed', runbook_url: *runbook}

  - name: a blip is quiet
    interval: 15s
    input_series:
      - series: headroom_store_down{job="shop", instance="a", guard="default", store="redis"}
        values: 1x8
      - series: headroom_store_down{job="shop", instance="b", guard="default", store="redis"}
        values: 1x8
      - series: headroom_store_down{job="edge", instance="a", guard="default", store="redis"}
        values: 0 1 1 0x5
    alert_rule_test:
      - {alertname: HeadroomStoreDown, eval_time: 45s}
      - alertname: HeadroomStoreDown
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default, store: redis}
            exp_annotations: {summary: '2 instances of shop cannot reach redis', runbook_url: *runbook}

  - name: a half-written file that is soon whole is quiet
    interval: 15s
    input_series:
      - series: headroom_rules_error{job="shop", instance="a", guard="default"}
        values: 1x8
      - series: headroom_rules_error{job="shop", instance="b", guard="default"}
        values: 1x8
      - series: headroom_rules_error{job="edge", instance="a", guard="default"}
        values: 0 1 0x6
    alert_rule_test:
      - {alertname: HeadroomRulesRejected, eval_time: 45s}
      - alertname: HeadroomRulesRejected
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: '2 instances of shop could not load their latest rules', runbook_url: *runbook}

  - name: instances on one version agree
    interval: 15s
    input_series:
      - series: headroom_rules_loaded_at_seconds{job="shop", instance="a", guard="default", version="old"}
        values: 1x80
      - series: headroom_rules_loaded_at_seconds{job="shop", instance="b", guard="default", version="new"}
        values: 2x80
      - series: headroom_rules_loaded_at_seconds{job="edge", instance="a", guard="default", version="new"}
        values: 1x80
      - series: headroom_rules_loaded_at_seconds{job="edge", instance="b", guard="default", version="new"}
        values: 2x80
    alert_rule_test:
      - {alertname: HeadroomRulesDiffer, eval_time: 14m}
      - alertname: HeadroomRulesDiffer
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'shop runs 2 versions of its rules', runbook_url: *runbook}

  - name: the worst instance counts
    interval: 15s
    input_series:
      - series: headroom_degradation_level{job="shop", instance="a", guard="default"}
        values: 2x80
      - series: headroom_degradation_level{job="shop", instance="b", guard="default"}
        values: 0x80
      - series: headroom_degradation_level{job="edge", instance="a", guard="default"}
        values: 0x80
    alert_rule_test:
      - {alertname: HeadroomDegraded, eval_time: 14m}
      - alertname: HeadroomDegraded
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, guard: default}
            exp_annotations: {summary: 'shop is at degradation level 2', runbook_url: *runbook}
