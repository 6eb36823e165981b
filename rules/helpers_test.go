package rules_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/rules"
)

// call is a request's attributes.
type call struct {
	method, host, path, peer string
	header, query            map[string]string
}

func (c *call) Attribute(_ context.Context, kind admit.AttributeKind, name string) string {
	return [...]string{
		admit.Peer: c.peer, admit.Method: c.method, admit.Host: c.host, admit.Path: c.path,
		admit.Header: c.header[name], admit.Query: c.query[name],
	}[kind]
}

func (c call) request() headroom.Request { return headroom.Request{Route: "test", Attributes: &c} }

func get(path string) headroom.Request { return call{method: "GET", path: path}.request() }

func from(peer, path string) headroom.Request {
	return call{method: "GET", path: path, peer: peer}.request()
}

func withHeader(name, value, path string) headroom.Request {
	return call{method: "GET", path: path, header: map[string]string{name: value}}.request()
}

// service is a guard under rules.
type service struct {
	*headroom.Guard
	tb   testing.TB
	live *rules.Live
}

func newGuard(tb testing.TB) *headroom.Guard {
	tb.Helper()
	guard, err := headroom.New(headroom.WithoutSystem())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(guard.Close)
	return guard
}

func watch(tb testing.TB, guard *headroom.Guard, source rules.Source, options ...rules.Option) service {
	tb.Helper()
	live, err := rules.Watch(tb.Context(), guard, source, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(live.Close)
	return service{guard, tb, live}
}

const header = "version: 1\n"

func serve(tb testing.TB, sections string, options ...rules.Option) service {
	tb.Helper()
	return watch(tb, newGuard(tb), rules.FromText(header+sections), options...)
}

func (s service) apply(sections string) {
	s.tb.Helper()
	_, version := s.live.Text()
	if err := s.live.Apply(s.tb.Context(), header+sections, version); err != nil {
		s.tb.Fatal(err)
	}
}

// refusal sends one request, and returns nil if it was admitted.
func (s service) refusal(request headroom.Request) *headroom.Refusal {
	s.tb.Helper()
	permit, err := s.Acquire(s.tb.Context(), request)
	permit.Done(nil)
	refusal, refused := errors.AsType[*headroom.Refusal](err)
	if err != nil && !refused {
		s.tb.Fatal(err)
	}
	return refusal
}

// admits sends a request so many times, and checks how many pass.
func (s service) admits(want, sent int, request headroom.Request) {
	s.tb.Helper()
	got := 0
	for range sent {
		if s.refusal(request) == nil {
			got++
		}
	}
	if got != want {
		s.tb.Errorf("admitted %d of %d, want %d: %q %+v", got, sent, want, request.Route, request.Attributes)
	}
}

// checked returns a request as the rules left it.
func (s service) checked(asked headroom.Request) (_ headroom.Request, exempt bool) {
	s.tb.Helper()
	permit, err := s.Acquire(s.tb.Context(), asked)
	if err != nil {
		s.tb.Fatal(err)
	}
	defer permit.Done(nil)
	return permit.Checked(asked)
}

func (s service) limit(name string) admit.LimitState {
	s.tb.Helper()
	for _, state := range s.Snapshot().Rules.Limits {
		if state.Name == name {
			return state
		}
	}
	s.tb.Fatalf("the snapshot has no limit %q", name)
	return admit.LimitState{}
}

func (s service) await(what string, done func(admit.RulesState) bool) {
	s.tb.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(s.Snapshot().Rules); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.tb.Fatalf("never saw %s; the state is %+v", what, s.Snapshot().Rules)
		}
	}
}

func (s service) awaitText(text string) {
	s.tb.Helper()
	s.await("the text "+text, func(state admit.RulesState) bool {
		return state.Version == rules.Version([]byte(text)) && state.Error == ""
	})
}

func (s service) awaitError(part string) {
	s.tb.Helper()
	s.await("the error "+part, func(state admit.RulesState) bool { return strings.Contains(state.Error, part) })
}

// mutable is a text that a test changes.
type mutable struct {
	mu   sync.Mutex
	text string
	err  error
}

func (m *mutable) set(text string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.text, m.err = text, err
}

func (m *mutable) read(context.Context) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return []byte(m.text), m.err
}

// repeat prints format, whose verbs all take the first argument, for each number below count.
func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
