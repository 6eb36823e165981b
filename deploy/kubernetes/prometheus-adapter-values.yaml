# Values for prometheus-adapter's Helm chart, which give hpa.yaml its metric.
# Only local saturation is exposed: more pods do not help a full database.
rules:
  custom:
    - seriesQuery: headroom_saturation{bottleneck="local", namespace!="", pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name:
        as: headroom_local_saturation
      metricsQuery: max by (<<.GroupBy>>) (avg_over_time(headroom_saturation{bottleneck="local", <<.LabelMatchers>>}[1m]))
