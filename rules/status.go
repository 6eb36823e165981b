package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/admit"
)

// status is what a Live has in force, and how its loads have gone.
type status struct {
	rules         *ruleSet
	text, version string
	// skipped is the version of a rejected text that an Apply would overwrite.
	skipped           string
	loadedAt          time.Time
	failure           string
	loads, rejections uint64
}

// setFailure records the outcome of a read, and publishes it if it is news.
func (l *Live) setFailure(reason string, err error) {
	old := l.status.Load()
	version := cmp.Or(old.version, "none")
	event := admit.Event{
		Kind: admit.EventRules, Subject: "rules", Old: version, New: version, Reason: "recovered",
		Message: fmt.Sprintf("the source is good again; rules %s stay in force", version),
	}
	failure := ""
	if err != nil {
		failure = strings.ToValidUTF8(err.Error(), "?")
		firstLine, _, _ := strings.Cut(failure, "\n")
		event.Reason, event.Message = reason, fmt.Sprintf("new rules %s, keeping %s: %s", reason, version, firstLine)
	}
	if failure == old.failure {
		return
	}
	l.update(func(s *status) {
		if s.failure = failure; err != nil {
			s.rejections++
		}
	})
	l.guard.Publish(event)
}

func (l *Live) update(change func(*status)) {
	next := *l.status.Load()
	change(&next)
	l.status.Store(&next)
}

// reporter keeps Report out of Live's exported methods.
type reporter struct{ live *Live }

func (r reporter) Report(snapshot *admit.Snapshot) {
	current, state := r.live.status.Load(), &snapshot.Rules
	state.Version, state.LoadedAt, state.Error = current.version, current.loadedAt, current.failure
	state.Loads, state.Rejections = current.loads, current.rejections
	current.rules.report(snapshot)
}
