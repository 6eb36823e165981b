// Package deploy holds what operators install beside a service: a Grafana
// dashboard, Prometheus alerts, autoscaler examples and an OpenTelemetry
// Collector configuration. Its tests run them against a real Prometheus and an
// OTLP receiver. It is a module of its own, so that the library's users inherit
// none of those tests' dependencies.
package deploy

//go:generate go run ./grafana/generate grafana/headroom.json
