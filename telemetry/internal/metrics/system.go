package metrics

import "github.com/headroom/headroom/admit"

func systemMetrics() []Metric {
	return []Metric{
		signal("cpu", ratio, "CPU in use, of the container's quota or else of the machine.",
			func(s *admit.Signals) admit.Reading { return s.CPU }),
		signal("own_cpu", ratio, "CPU that this process uses, of what it may use.",
			func(s *admit.Signals) admit.Reading { return s.OwnCPU }),
		signal("throttled", ratio, "The part of the time in which a CPU quota held the container back.",
			func(s *admit.Signals) admit.Reading { return s.Throttled }),
		signal("memory", ratio, "Memory in use, of the container's limit or else of the machine.",
			func(s *admit.Signals) admit.Reading { return s.Memory }),
		signal("load", "", "The machine's one-minute load average.",
			func(s *admit.Signals) admit.Reading { return s.Load }),
		signal("backlog", "", "Runnable goroutines for each of GOMAXPROCS.",
			func(s *admit.Signals) admit.Reading { return s.Backlog }),
	}
}

// signal has no series while its reading is unknown.
func signal(name, unit, help string, pick func(*admit.Signals) admit.Reading) Metric {
	return Metric{
		Name: "headroom.system." + name, Unit: unit, Help: help,
		read: func(s *admit.Snapshot, b *Batch) {
			if reading := pick(&s.System); reading.Known {
				b.add(reading.Value)
			}
		},
	}
}
