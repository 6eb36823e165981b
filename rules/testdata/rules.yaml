version: 1
limits:
  - name: exports
    match: POST /exports/
    rate: 2/h
