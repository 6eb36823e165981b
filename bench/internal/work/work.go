// Package work has the things that a benchmark's handlers spend: CPU, waits and the slots of a pool.
package work

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// CPU is this machine's speed, in loop iterations a millisecond. Work is a
// number of iterations, not a time, so it takes longer on a crowded core.
type CPU int

// MeasureCPU returns the best speed of several short trials.
func MeasureCPU() CPU {
	const iterations = 200_000
	best := time.Hour
	for range 300 {
		start := time.Now()
		spin(iterations)
		best = min(best, time.Since(start))
	}
	return CPU(iterations * time.Millisecond / best)
}

// Burn does the work that takes an idle core the given time.
func (c CPU) Burn(duration time.Duration) { spin(int(time.Duration(c) * duration / time.Millisecond)) }

// sink keeps the compiler from removing the loop.
var sink atomic.Uint64

func spin(iterations int) {
	x := uint64(1)
	for range iterations {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	sink.Store(x)
}

// Dice is a seeded source of chance that goroutines can share.
type Dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

// NewDice returns dice with the given seed.
func NewDice(seed uint64) *Dice { return &Dice{random: rand.New(rand.NewPCG(seed, 1))} }

// LogNormal returns a time with the given mean, whose logarithm has deviation sigma.
func (d *Dice) LogNormal(mean time.Duration, sigma float64) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Duration(float64(mean) * math.Exp(sigma*d.random.NormFloat64()-sigma*sigma/2))
}

// Pick returns a number in [0, n).
func (d *Dice) Pick(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(n)
}
