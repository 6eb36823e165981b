package wire

// IsGRPCProbe reports whether a full method belongs to gRPC health checking or reflection.
func IsGRPCProbe(fullMethod string) bool {
	switch fullMethod {
	case "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/List", "/grpc.health.v1.Health/Watch",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo":
		return true
	}
	return false
}

// IsHTTPProbe reports whether a GET or HEAD of path is a health check by common convention.
func IsHTTPProbe(path string) bool {
	switch path {
	case "/healthz", "/livez", "/readyz", "/startupz", "/health", "/healthcheck", "/live", "/ready",
		"/health/live", "/health/ready", "/-/healthy", "/-/ready",
		"/actuator/health", "/actuator/health/liveness", "/actuator/health/readiness":
		return true
	}
	return false
}
