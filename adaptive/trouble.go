package adaptive

// trouble is the signs of overload other than latency: a run of drops, a rise in demand,
// or a queue that the gate had taken for a baseline. A fleet shares its overloads, so after
// such a sign, latency that this instance cannot lower is likelier the others' queue than slower work.
type trouble struct {
	// at is the time of the latest sign, or 0.
	at float64
	// drops counts recent drops, less the one in twenty that a heavy tail may explain.
	drops float64
}

func (t *trouble) note(now float64) { t.at = now }

func (t *trouble) succeeded() { t.drops = max(t.drops-0.05, 0) }

func (t *trouble) dropped(now float64) {
	const run = 3
	if t.drops = min(t.drops+1, 10*run); t.drops > run {
		t.note(now)
	}
}

// mayShareOverload reports whether anything but the group's latency speaks for an overload.
func (grp *group) mayShareOverload() bool {
	at := grp.gate.trouble.at
	return grp.young || grp.demandRose || at > 0 && grp.founded < at+max(60, 1000*grp.baseline)
}
