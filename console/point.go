package console

import (
	"math"
	"strconv"
	"time"

	"github.com/headroom/headroom/admit"
)

// point is one moment of the charts. Times are in milliseconds, and shares in percent.
type point struct {
	Time        int64  `json:"time"`
	Succeeded   sample `json:"succeeded"`
	Failed      sample `json:"failed"`
	Refused     sample `json:"refused"`
	WouldRefuse sample `json:"wouldRefuse"`
	Cap         sample `json:"cap"`
	InFlight    sample `json:"inFlight"`
	Uncapped    sample `json:"uncapped"`
	Waiting     sample `json:"waiting"`
	Latency     sample `json:"latency"`
	Baseline    sample `json:"baseline"`
	Local       sample `json:"local"`
	Downstream  sample `json:"downstream"`
	CPU         sample `json:"cpu"`
	OwnCPU      sample `json:"ownCPU"`
	Memory      sample `json:"memory"`
}

// sample is a value on a chart. NaN is a gap, and null in JSON.
type sample float32

func (s sample) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(s)) || math.IsInf(float64(s), 0) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(s), 'g', 4, 32), nil
}

func sampleIf(known bool, value float64) sample {
	if !known {
		value = math.NaN()
	}
	return sample(value)
}

func (w window) point(at time.Time) point {
	routes, sum := w.routes()
	var latency, baseline, weight, limit, waiting float64
	for _, route := range routes {
		if route.Latency > 0 && route.Baseline > 0 {
			latency += route.succeeded * route.Latency.Seconds()
			baseline += route.succeeded * route.Baseline.Seconds()
			weight += route.succeeded
		}
	}
	capped := 0
	for _, group := range w.to.Groups {
		limit, waiting = limit+group.Limit, waiting+float64(group.Waiting)
		if group.Limit > 0 {
			capped += group.InFlight
		}
	}
	// Requests of other routes would seem to pass the cap, so they get a line of their own.
	uncapped := 0
	if limit > 0 {
		uncapped = max(w.to.InFlight-capped, 0)
	}
	system, saturation := w.to.System, w.to.Saturation
	return point{
		Time:      at.UnixMilli(),
		Succeeded: sample(sum.succeeded), Failed: sample(sum.failed), Refused: sample(sum.refused),
		WouldRefuse: sampleIf(sum.wouldRefuse > 0 || w.to.Mode == admit.Shadow, sum.wouldRefuse),
		Cap:         sampleIf(limit > 0, limit), Waiting: sample(waiting),
		InFlight: sample(w.to.InFlight - uncapped), Uncapped: sampleIf(limit > 0, float64(uncapped)),
		Latency: sampleIf(weight > 0, 1000*latency/weight), Baseline: sampleIf(weight > 0, 1000*baseline/weight),
		Local: sample(saturation.Local), Downstream: sampleIf(saturation.Downstream > 0, saturation.Downstream),
		CPU: sampleIf(system.CPU.Known, 100*system.CPU.Value), OwnCPU: sampleIf(system.OwnCPU.Known, 100*system.OwnCPU.Value),
		Memory: sampleIf(system.Memory.Known, 100*system.Memory.Value),
	}
}
