package headroomgrpc

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/headroom/headroom/client"
)

// ClientOption changes a default of the client interceptors. A nil function keeps the default.
type ClientOption func(*clientConfig)

type clientConfig struct {
	dependency string
	tenant     func(ctx context.Context, fullMethod string) string
	repeatable func(ctx context.Context, fullMethod string) bool
	classify   func(err error, trailer metadata.MD) client.Result
}

// WithDependency names the service that is called. Connections with one name
// share its quotas, and each target keeps its own breaker. Default: the
// connection's target without its scheme.
func WithDependency(name string) ClientOption {
	return func(c *clientConfig) { c.dependency = name }
}

// WithCallTenant names who a call is for, so that one tenant's refusals hold
// back no other's calls and tenants share a cap fairly. Default: none.
func WithCallTenant(tenant func(ctx context.Context, fullMethod string) string) ClientOption {
	return func(c *clientConfig) { c.tenant = tenant }
}

// WithRepeatable says which unary calls are safe to send twice. Default: those
// whose method sets idempotency_level in its .proto file. A stream never is.
func WithRepeatable(repeatable func(ctx context.Context, fullMethod string) bool) ClientOption {
	return func(c *clientConfig) { c.repeatable = repeatable }
}

// WithResult replaces DefaultResult as the reading of each attempt.
func WithResult(classify func(err error, trailer metadata.MD) client.Result) ClientOption {
	return func(c *clientConfig) { c.classify = classify }
}

func newClientConfig(options []ClientOption) *clientConfig {
	c := new(clientConfig)
	for _, option := range options {
		option(c)
	}
	if c.repeatable == nil {
		c.repeatable = new(idempotency).isDeclared
	}
	if c.classify == nil {
		c.classify = DefaultResult
	}
	return c
}

// idempotency remembers what the program's .proto files say of their methods.
// It keeps only methods that they define, which bounds it.
type idempotency struct{ methods sync.Map }

func (i *idempotency) isDeclared(_ context.Context, fullMethod string) bool {
	if declared, known := i.methods.Load(fullMethod); known {
		return declared == true
	}
	name := strings.Replace(strings.TrimPrefix(fullMethod, "/"), "/", ".", 1)
	descriptor, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	method, defined := descriptor.(protoreflect.MethodDescriptor)
	if !defined {
		return false
	}
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	declared := options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	i.methods.Store(strings.Clone(fullMethod), declared)
	return declared
}
