version: 1
trusted_proxies: [10.0.0.0/8, 192.0.2.1]
forwarded_header: X-Forwarded-For
caller: header:X-Caller
gate:
  algorithm: vegas
  min_limit: 4
  max_limit: 2000
  latency_target: 250ms
system:
  cpu: 70%
  memory: 95%
  load: 12.5
  latency: 2s
  in_flight: 5000
  rate: 20000/s
tenants:
  key: header:X-Tenant
  weights:
    acme: 3
routes:
  - match: POST /orders
    priority: critical
    cost: 2
  - match: /status
    exempt: true
  - match: /orgs/{org}/
    tenant: path:org
  - match: GET /suggestions/
    priority: sheddable
    feature: suggestions
lists:
  - name: office
    match: /admin/
    key: ip
    allow: [192.0.2.0/24]
    deny: [192.0.2.66]
    shadow: true
limits:
  - name: per-ip
    match: [/api/, /shop.Orders/]
    key: ip
    rate: 50/s
    algorithm: token_bucket
    burst: 80
    max_wait: 20ms
    max_keys: 100000
    except:
      192.0.2.7: 500/s burst 600
      198.51.100.0/24: unlimited
  - name: partner
    key: header:X-App-Key
    if_missing: pass
    rate: 1000/m
    shared: true
    mode: exact
    on_failure: allow
  - name: cold-cache
    match: search
    rate: 100/10s
    algorithm: warm_up
    warm_up: 1m
    cold_factor: 4
  - name: reports
    match: /reports/
    callers: other
    concurrency: 20
    except:
      billing: 40
    shadow: true
  - name: reads-yield
    match: GET /stock/
    counts: PUT /stock/
    rate: 200/s
breakers:
  - name: exports
    match: /exports/
    scope: route
    slow_ratio: 40%
    slow_above: 1.5s
    above: true
    window: 30s
    buckets: 3
    min_calls: 5
    outage: 5s
    open_for: 15s
    probes: 5
    probe_successes: 4
    shadow: true
outgoing:
  - dependency: stock:8080
    attempts: 3
    retry_budget: 20%
    throttle: false
    breakers:
      - error_ratio: 30%
        window_calls: 100
      - error_count: 50
    gate:
      max_limit: 200
    limits:
      - name: stock-writes
        match: PUT /
        rate: 100/s
  - dependency: "*"
    breaker: false
degradation:
  levels: [70%, 90%, 200%]
  hold: 1m
  pin: 0
  features:
    - name: suggestions
      off_at: 1
      switch: auto
