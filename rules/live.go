package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

const readTimeout = 10 * time.Second

// Live keeps the rules of one source in force on one guard. It is safe for concurrent use.
type Live struct {
	guard        *headroom.Guard
	source       Source
	options      options
	stop         context.CancelFunc
	running      sync.WaitGroup
	removeReport func()
	// status is replaced whole under mu, so that a snapshot never waits for a slow source.
	status atomic.Pointer[status]

	// exchange is held, outside mu, from a read or write of the source to its
	// swap, so that an older text never follows a newer one.
	exchange sync.Mutex

	mu     sync.Mutex
	closed bool
	// seen is the version last read from the source, and verdict why it was rejected, if it was.
	seen    string
	verdict error
}

// Watch loads the rules of source, puts them in force on guard and follows
// their changes until Close. It fails if the first text cannot be read or is
// not valid; after that, a bad text or a dead source leaves the last good
// rules in force, and shows in the guard's snapshot and events.
//
// ctx bounds only the first load. A guard takes one Live at a time.
func Watch(ctx context.Context, guard *headroom.Guard, source Source, options ...Option) (*Live, error) {
	if guard == nil || source == nil {
		return nil, errors.New("rules: Watch needs a guard and a source; one of them is nil")
	}
	l := &Live{guard: guard, source: source}
	if err := l.options.set(options); err != nil {
		return nil, fmt.Errorf("rules: %w", err)
	}
	l.status.Store(&status{rules: new(ruleSet)})
	if err := l.Reload(ctx); err != nil && !errors.Is(err, ErrNotReady) {
		return nil, fmt.Errorf("rules: %w", err)
	}
	l.removeReport = guard.AddSource(reporter{l})
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.follow(ctx)
	return l, nil
}

func (l *Live) follow(ctx context.Context) {
	changed := make(chan struct{}, 1)
	l.running.Go(func() {
		l.source.Watch(ctx, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})
	l.running.Go(func() {
		for {
			select {
			case <-changed:
				_ = l.Reload(ctx) // which has reported its error
			case <-ctx.Done():
				return
			}
		}
	})
}

// Close stops following the source and reporting. The last rules stay in
// force, so that a server which is draining is still protected.
func (l *Live) Close() {
	l.stop()
	l.running.Wait()
	l.removeReport()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

var errClosed = errors.New("the rules were closed; call Watch again")

// Reload reads the source now, and returns why its text is not in force, if it is not.
func (l *Live) Reload(ctx context.Context) error {
	l.exchange.Lock()
	defer l.exchange.Unlock()
	bounded, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	text, err := l.source.Read(bounded)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errClosed
	}
	if err != nil {
		if !errors.Is(ctx.Err(), context.Canceled) {
			l.setFailure("unreadable", err)
		}
		return err
	}
	// A text that did not change must not undo an Apply.
	if version := Version(text); version != l.seen {
		l.seen = version
		if l.verdict = l.load(text); l.verdict != nil && l.Durable() {
			l.update(func(s *status) { s.skipped = version })
		}
	}
	l.setFailure("rejected", l.verdict)
	return l.verdict
}

// Text returns the text in force, and the version to pass to Apply with an edit of it.
func (l *Live) Text() (text, version string) {
	current := l.status.Load()
	if current.skipped != "" {
		return current.text, current.version + "+" + current.skipped
	}
	return current.text, current.version
}

// Validate returns what Check does, and also rejects a text that needs
// something which this program did not provide, such as Redis. It changes nothing.
func (l *Live) Validate(text string) (warnings []string, err error) {
	parsed, err := l.parse([]byte(text))
	if err != nil {
		return nil, err
	}
	for _, warning := range parsed.warnings() {
		warnings = append(warnings, warning.String())
	}
	return warnings, nil
}

// Apply puts text in force if it is valid and baseVersion, from Text, is still
// current. Otherwise it changes nothing and returns an *Error or a *ConflictError.
//
// A WritableSource stores the text for every instance. With any other source it
// lasts in this process only, until the source's own text changes or a restart.
func (l *Live) Apply(ctx context.Context, text, baseVersion string) error {
	writable, durable := l.source.(WritableSource)
	if durable {
		l.exchange.Lock()
		defer l.exchange.Unlock()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errClosed
	}
	if _, current := l.Text(); current != baseVersion {
		return &ConflictError{current}
	}
	parsed, err := l.parse([]byte(text))
	if err != nil {
		return err
	}
	if !durable {
		// What is wrong with the source still is, and would stop a restart.
		return l.install(parsed, text, l.status.Load().failure)
	}
	if err := writable.Write(ctx, []byte(text), l.seen); err != nil {
		return err
	}
	l.seen, l.verdict = Version([]byte(text)), l.install(parsed, text, "")
	l.setFailure("rejected", l.verdict)
	return l.verdict
}

// Durable reports whether what Apply is given outlives a restart.
func (l *Live) Durable() bool {
	_, writable := l.source.(WritableSource)
	return writable
}

func (l *Live) parse(text []byte) (*document, error) { return parse(text, &l.options) }

func (l *Live) load(text []byte) error {
	if current := l.status.Load(); current.version != "" && current.text == string(text) {
		l.update(func(s *status) { s.skipped = "" })
		return nil
	}
	parsed, err := l.parse(text)
	if err != nil {
		return err
	}
	return l.install(parsed, string(text), "")
}

func (l *Live) install(parsed *document, text, failure string) error {
	old, version := l.status.Load(), Version([]byte(text))
	rules, err := old.rules.replace(parsed, l.guard, &l.options)
	if err != nil {
		return err
	}
	l.status.Store(&status{
		rules: rules, text: text, version: version, loadedAt: time.Now(),
		failure: failure, loads: old.loads + 1, rejections: old.rejections,
	})
	before := cmp.Or(old.version, "none")
	l.guard.Publish(admit.Event{
		Kind: admit.EventRules, Subject: "rules", Old: before, New: version, Reason: "loaded",
		Message: fmt.Sprintf("rules %s -> %s", before, version),
	})
	return nil
}
