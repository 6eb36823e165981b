package breaker

import "time"

// phase is a state, in the low two bits, and a count of the changes that led to
// it. A result that began in an earlier phase is dropped.
type phase uint16

func (p phase) state() State           { return State(p & 3) }
func (p phase) next(state State) phase { return (p | 3) + 1 + phase(state) }

// ticket is a call's phase and the microsecond of its start, packed to fit the
// token of an admit.Holder. The time wraps after nine years, which age allows for.
type ticket int64

const phaseBits = 16

func newTicket(p phase, now time.Duration) ticket {
	return ticket(now.Microseconds()<<phaseBits) | ticket(p)
}

func (t ticket) phase() phase { return phase(t) }

func (t ticket) age(now time.Duration) time.Duration {
	return time.Duration((newTicket(t.phase(), now)-t)>>phaseBits) * time.Microsecond
}
