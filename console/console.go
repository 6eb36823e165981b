// Package console is a live web page that says whether a guard is refusing,
// what, why, since when, and how much more capacity would end it.
//
// The page makes no outside request, and works under any path, because all that
// it fetches is a query on its own URL. It is read-only unless it has a token.
// Reading needs no token and shows routes, tenants and busy keys, so serve it
// on a private address or behind your own authentication.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/headroom/headroom"
)

//go:embed assets
var assets embed.FS

// Console is an http.Handler. It is safe for concurrent use.
type Console struct {
	config   config
	recorder *recorder
}

// RulesEditor is the rules that a console edits. *rules.Live is one.
type RulesEditor interface {
	// Text returns the text in force and its version.
	Text() (text, version string)
	// Validate returns what is wrong with text, and what is doubtful in it.
	Validate(text string) (warnings []string, err error)
	// Apply puts text in force. If baseVersion is no longer the latest it changes
	// nothing, and returns an error whose method Conflict() bool returns true.
	Apply(ctx context.Context, text, baseVersion string) error
	// Durable reports whether an applied change outlives a restart.
	Durable() bool
}

// Switches is the degradation levels that a console sets. *degrade.Levels is one.
type Switches interface {
	Pin(level int) error
	Unpin()
	Override(feature string, on bool) error
	ClearOverride(feature string)
}

// Option changes a default of New.
type Option func(*config)

type config struct {
	token    string
	rules    RulesEditor
	switches Switches
}

// WithToken lets whoever has the token use what WithRules and WithSwitches
// offer. Make it long and random. Default, and with "": the console is read-only.
func WithToken(token string) Option { return func(c *config) { c.token = strings.TrimSpace(token) } }

// WithRules lets the token's holder read, validate and apply rules.
func WithRules(rules RulesEditor) Option { return func(c *config) { c.rules = rules } }

// WithSwitches lets the token's holder pin a level and flip a feature's switch.
func WithSwitches(switches Switches) Option { return func(c *config) { c.switches = switches } }

// New starts recording the guard, once a second, so that the charts are full
// when the page opens. Call Close when done with the console.
func New(guard *headroom.Guard, options ...Option) (*Console, error) {
	if guard == nil {
		return nil, errors.New("console: the guard is nil; pass the one from headroom.New")
	}
	c := &Console{}
	for _, option := range options {
		if option == nil {
			return nil, errors.New("console: an option is nil; leave it out")
		}
		option(&c.config)
	}
	if strings.ContainsFunc(c.config.token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, errors.New("console: the token has a character that a browser cannot send in a header; use printable ASCII")
	}
	c.recorder = record(guard)
	return c, nil
}

// Close stops the recording. Closing twice does nothing.
func (c *Console) Close() { c.recorder.close() }

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// ServeHTTP serves the page at every path. Its files, its figures and its
// actions are told apart by the query.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	switch query := r.URL.Query(); {
	case r.Method == http.MethodPost:
		c.act(w, r, query.Get("action"))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD, POST")
		writeProblem(w, http.StatusMethodNotAllowed, "Use GET to read and POST to act.")
	case query.Has("state"):
		// With no number, the reader gets every point.
		after, _ := strconv.Atoi(query.Get("after"))
		writeJSON(w, http.StatusOK, c.view(c.recorder.read(query.Get("recording"), after)))
	case query.Has("asset"):
		serveAsset(w, query.Get("asset"))
	default:
		serveAsset(w, "index.html")
	}
}

func serveAsset(w http.ResponseWriter, name string) {
	content, err := fs.ReadFile(assets, "assets/"+name)
	if err != nil {
		writeProblem(w, http.StatusNotFound, "The console has no such file.")
		return
	}
	// Package mime asks the system, and Windows may call a script plain text, which nosniff would block.
	types := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content)
}

func writeJSON[T view | reply](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// It can fail only because the reader has gone.
	_ = json.NewEncoder(w).Encode(body)
}

func writeProblem(w http.ResponseWriter, status int, problem string) {
	writeJSON(w, status, reply{Error: problem})
}
