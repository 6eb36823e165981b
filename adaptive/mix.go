package adaptive

const (
	// mixLesson is how many requests give the baseline of a route with two kinds.
	mixLesson = 96
	// A baseline with a spread between these knows of both kinds. Above, the slow
	// kind was so rare that it is past the slow mark.
	mixedSpread, rareSpread = 0.7, 7
	// lopsidedSpread is about that of a mix with three slow requests in ten.
	lopsidedSpread = 2.5
	// unbrokenRun is how many overdue requests in a row no mix explains.
	unbrokenRun = 16
)

// mix is the state of a route whose requests may be of two kinds, such as cache
// hits and misses. A baseline that has seen only the quick kind takes every slow
// one for a queue. But in a queue nothing is quick, so quick requests after a
// cap is set lift it, and the route learns afresh from one long lesson.
type mix struct {
	studying bool
	// quick counts the onset's quick requests, and run the overdue ones since the last.
	quick, run int
	// quickStart is the latest start of a quick request.
	quickStart float64
	// notBefore rules out a study for a while, after one met a real overload.
	notBefore float64
}

// weighMix looks at a success for signs of a second kind of request.
func (g *Gate) weighMix(s *Slot, latency float64) {
	r, m := s.route, &s.route.mix
	grp, high := r.group, &r.group.probe.high
	switch {
	case latency <= 1.2*r.mean:
		m.run, m.quickStart = 0, max(m.quickStart, s.start)
		if grp.onset() && s.cohort.cohort == high && high.drops == 0 {
			if m.quick++; m.quick*len(grp.members) >= max(high.size()/6, 2) {
				g.studyMix(r)
			}
		}
	case s.overtaken && latency > 4*r.slowMark:
		g.studyMix(r)
	}
}

// studyMix takes a route from under its cap, unless its baseline allows for a mix already.
func (g *Gate) studyMix(r *route) {
	grp := r.group
	known := r.weight >= 64 && r.spread >= mixedSpread && r.spread <= rareSpread
	// Go's scheduler is no fair queue: under a backlog some requests are quick by luck.
	if known || r.mix.studying || g.now < r.mix.notBefore || r.weight == 0 || grp.workers || grp.belief.confirmed || g.yielding.Load() {
		return
	}
	if len(grp.members) == 1 {
		grp.lift("recovered", "some requests on "+r.name+" are as quick as ever, so the others are not behind a queue")
	} else if grp.adaptive() {
		g.rest.take(r, 0)
	}
	r.lesson.reset()
	r.mix, r.suspicion = mix{studying: true}, routeSuspicion{}
}

// excusesSlow reports whether a study explains an overdue request. A long run of them ends it.
func (r *route) excusesSlow() bool {
	if r.mix.run++; r.mix.run >= unbrokenRun {
		r.abandonStudy()
	}
	return r.mix.studying
}

func (r *route) abandonStudy() {
	if r.mix.studying {
		r.mix = mix{notBefore: r.group.gate.now + max(10, 100*r.mean)}
		r.lesson.reset()
	}
}

// endStudy takes the lesson as the baseline once all of it has finished, if it did show two kinds.
func (r *route) endStudy() {
	lesson := &r.lesson
	if lesson.running > 0 || lesson.size() < mixLesson {
		return
	}
	r.mix.studying = false
	n := float64(lesson.successes)
	mean := lesson.latency / n
	if spread := lesson.squares/(n*mean*mean) - 1; spread >= mixedSpread/2 {
		r.set(mean, spread, n)
	}
	lesson.reset()
}
