package rules

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/pause"
)

// Source is where the text of the rules comes from.
type Source interface {
	// Read returns the whole text as it is now. Its error is shown to operators, and must hold no secret.
	Read(ctx context.Context) ([]byte, error)
	// Watch calls changed whenever the text may have changed, and once as soon
	// as it is watching. It returns when ctx is done. Needless calls are harmless.
	Watch(ctx context.Context, changed func())
}

// WritableSource is a source that keeps what Live.Apply is given.
type WritableSource interface {
	Source
	// Write replaces the text in one step if its Version is base, or if there
	// is none. Otherwise it changes nothing and returns a *ConflictError.
	Write(ctx context.Context, text []byte, base string) error
}

// ErrNotReady in the error of a source's first Read lets Watch start with no
// rules, and load them when they come.
var ErrNotReady = errors.New("the rules are not available")

// ConflictError says that the rules changed after an edit of them began.
type ConflictError struct {
	// Current is the version that the edit would have overwritten.
	Current string
}

func (e *ConflictError) Error() string {
	return "the rules have changed to version " + e.Current + "; fetch them and make your edit again"
}

// Conflict is true. It lets a caller recognise the error without importing this package.
func (e *ConflictError) Conflict() bool { return true }

// Version identifies a text: it is the first 12 hexadecimal digits of its SHA-256.
func Version(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

// Locate returns FromURL for an http or https URL, and otherwise FromFile.
func Locate(fileOrURL string) Source {
	if scheme, _, ok := strings.Cut(strings.ToLower(fileOrURL), "://"); ok && (scheme == "http" || scheme == "https") {
		return FromURL(fileOrURL, nil, 0)
	}
	return FromFile(fileOrURL)
}

// FromText returns a source that never changes.
func FromText(text string) Source { return textSource(text) }

type textSource string

func (s textSource) Read(context.Context) ([]byte, error) { return []byte(s), nil }
func (textSource) Watch(context.Context, func())          {}

const defaultInterval = 5 * time.Second

// FromFunc returns a source that calls read at an interval, or every 5 s if that is 0.
func FromFunc(read func(context.Context) ([]byte, error), interval time.Duration) Source {
	if interval <= 0 {
		interval = defaultInterval
	}
	return &polledSource{read, interval}
}

type polledSource struct {
	read     func(context.Context) ([]byte, error)
	interval time.Duration
}

func (s *polledSource) Read(ctx context.Context) ([]byte, error) { return s.read(ctx) }

func (s *polledSource) Watch(ctx context.Context, changed func()) {
	for pause.For(ctx, s.interval) {
		changed()
	}
}

// readBounded stops one byte past MaxSize, which is enough for Parse to reject the text.
func readBounded(reader io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(reader, MaxSize+1))
}
