package systemguard

import (
	"runtime/metrics"
	"sync"

	"github.com/headroom/headroom/admit"
)

// backlogReader owns its samples, which would otherwise escape to the heap on each read.
type backlogReader struct {
	mu      sync.Mutex
	samples [2]metrics.Sample
}

func (b *backlogReader) read() admit.Reading {
	b.mu.Lock()
	defer b.mu.Unlock()
	runnable, processors := &b.samples[0], &b.samples[1]
	runnable.Name, processors.Name = "/sched/goroutines/runnable:goroutines", "/sched/gomaxprocs:threads"
	metrics.Read(b.samples[:])
	if runnable.Value.Kind() != metrics.KindUint64 {
		return admit.Reading{}
	}
	return admit.Known(number(runnable) / max(number(processors), 1))
}

// heap is the part of Go's heap, in bytes, that is not known to be needed.
type heap struct {
	// idle is free, and not yet given back to the system.
	idle float64
	// unproven is the objects that the last collection did not find alive: garbage, or newer than it.
	unproven float64
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples)
	return heap{idle: number(&samples[0]), unproven: max(number(&samples[1])-number(&samples[2]), 0)}
}

// number is 0 for a metric that this version of Go does not have.
func number(sample *metrics.Sample) float64 {
	if sample.Value.Kind() != metrics.KindUint64 {
		return 0
	}
	return float64(sample.Value.Uint64())
}
