# An OpenTelemetry Collector (the contrib build, 0.144 or later) for services that call headroomotel.Instrument.
# Prometheus scrapes the metrics on port 8889, with honor_labels: true so that job and
# instance stay the service's. Log records and spans go on to OTLP_BACKEND, an OTLP/HTTP URL.
# It listens on loopback unless LISTEN_HOST names another address, such as the pod's.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-localhost}:4317
      http:
        endpoint: ${env:LISTEN_HOST:-localhost}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20

exporters:
  prometheus:
    endpoint: ${env:LISTEN_HOST:-localhost}:8889
    # A cap that was lifted, or a pod that ended, stays visible this long. It must exceed the
    # services' export interval: set OTEL_METRIC_EXPORT_INTERVAL=15000 on them.
    metric_expiration: 45s
  otlp_http:
    endpoint: ${env:OTLP_BACKEND}

service:
  pipelines:
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [prometheus]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http]
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http]
