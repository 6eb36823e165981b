# The rules of headroom-full. Every request passes through each of them, and none should refuse it.
version: 1
system:
  memory: 99%
  in_flight: 1000000
  rate: 1000000/s
routes:
  - match: /
    cost: 2
  - match: /reports/
    priority: sheddable
    feature: extras
  - match: /static/
    exempt: true
lists:
  - name: banned
    deny: [192.0.2.0/24, 198.51.100.7]
limits:
  - name: per-client
    key: [ip, route]
    rate: 1000000/s
  - name: at-once
    concurrency: 1000000
  - name: fleet
    rate: 1000000/s
    shared: true
    mode: leased
degradation:
  features:
    - name: extras
      off_at: 1
