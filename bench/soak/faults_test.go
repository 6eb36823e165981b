package soak

import (
	"fmt"
	"os"
	"testing"

	"github.com/headroom/headroom"
)

// rulesText takes a number for a name that is never used again, and one for a rate.
const rulesText = `version: 1
system: {in_flight: 5000}
tenants: {key: "header:X-User"}
routes:
  - {match: POST /orders, priority: critical}
  - {match: GET /suggestions, priority: sheddable, feature: suggestions}
lists:
  - {name: banned, key: "header:X-User", deny: [nobody]}
limits:
  - {name: per-user, key: "header:X-User", rate: 250/s, max_keys: 1000}
  - {name: passing-%d, match: /orders/, key: "header:X-User", rate: 60/s, algorithm: sliding_log, max_keys: 1000}
  - {name: partner, match: /partner, rate: %d/s, shared: true, mode: exact}
  - {name: fleet, match: /bench.Service/Get, rate: 1000/s, shared: true, mode: leased}
  - {name: paced, match: /search, rate: 50/s, algorithm: pacing, max_wait: 50ms}
  - {name: open, match: [/events, /uploads, /bench.Service/Watch], concurrency: 10}
breakers:
  - {name: panics, match: [/panic, /bench.Service/Panic], error_count: 20, open_for: 2s}
outgoing:
  - {dependency: "*", attempts: 2}
degradation:
  hold: 3s
  features:
    - {name: suggestions, off_at: 2}
`

// editRules saves the next version of the rules. Every fifth is broken.
func (s *service) editRules(t *testing.T) {
	s.edits++
	text := fmt.Sprintf(rulesText, s.edits, 20+s.edits%3*10)
	if s.edits%5 == 0 {
		text += "limits: ["
	}
	must(t, os.WriteFile(s.rulesFile, []byte(text), 0o600))
}

// fault is something that is wrong for one phase.
type fault struct{ begin, end func() }

// faults take turns. Their number and that of the phases have no common factor, so each meets every load.
func (s *service) faults(stock *stock) []fault {
	nothing := func() {}
	return []fault{
		{s.redis.Kill, s.redis.Restart},
		{func() { stock.broken.Store(true) }, func() { stock.broken.Store(false) }},
		{s.redis.Freeze, s.redis.Thaw},
		{func() { s.database.Resize(connections / 2) }, func() { s.database.Resize(connections) }},
		{func() { s.redis.Do("script", "flush"); s.redis.Do("client", "kill", "type", "normal") }, nothing},
		{func() { s.guard.SetMode(headroom.Shadow) }, func() { s.guard.SetMode(headroom.Enforce) }},
		{nothing, nothing},
	}
}
