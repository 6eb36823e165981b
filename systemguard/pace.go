package systemguard

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

// pace holds requests to the rate ceiling. Each request books one interval of
// time, and the bookings may run at most a second ahead of the clock.
type pace struct {
	epoch       time.Time
	bookedUntil atomic.Int64
}

// take books a request and returns 0, or returns how long until one fits.
func (p *pace) take(admission *admit.Admission, rate float64) time.Duration {
	interval := int64(math.Round(float64(time.Second) / rate))
	ahead := interval * int64(max(rate, 1))
	now := int64(time.Since(p.epoch))
	for {
		booked := p.bookedUntil.Load()
		until := max(booked, now) + interval
		if wait := until - now - ahead; wait > 0 {
			return time.Duration(wait)
		}
		if p.bookedUntil.CompareAndSwap(booked, until) {
			admission.Hold(p, interval, 1)
			return 0
		}
	}
}

// reset forgets bookings made at another rate, which could reach far ahead.
func (p *pace) reset() { p.bookedUntil.Store(0) }

func (p *pace) Refund(interval, _ int64) { p.bookedUntil.Add(-interval) }

func (p *pace) Release(int64, admit.Outcome) {}
