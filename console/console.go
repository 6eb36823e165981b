// Package console is a live web page that says whether a guard is refusing,
// what, why, since when, and how much more capacity would end it.
//
// The page makes no outside request, and works under any path, because all that
// it fetches is a query on its own URL. It is read-only unless it has a token.
// Reading needs no token and shows routes, tenants and busy keys, so serve it
// on a private address or behind your own authentication.
package console

import (
	"errors"
	"strings"

	"github.com/headroom/headroom"
)

// Console is an http.Handler. It is safe for concurrent use.
type Console struct {
	config   config
	recorder *recorder
}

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
