version: 1
routes:
  - match: POST /orders
    priority: critical
  - match: /healthz
    exempt: true
limits:
  - name: per-ip
    match: /api/
    key: ip
    rate: 50/s
    algorithm: token_bucket
    burst: 50
  - name: sku
    key: query:sku
    rate: 100/s
    except: {"7": 10/s}
    shadow: true
  - name: partner
    key: header:X-App-Key
    rate: 1000/m
    shared: true
  - name: reports
    match: /reports/
    concurrency: 20
