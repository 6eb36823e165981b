package main

import (
	"errors"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/rig"
)

// stepsInPoint smooths the curves: a single step holds too few requests.
const stepsInPoint = 5

// plotScenarios draws one picture for each scenario, from each limiter's run of median score.
func plotScenarios(out string, all []series) error {
	byScenario := map[string][]*rig.Run{}
	for _, runs := range all {
		byScenario[runs[0].Scenario] = append(byScenario[runs[0].Scenario], runs.median(scoreOf))
	}
	for name, runs := range byScenario {
		if err := plotRuns(filepath.Join(out, name+".png"), runs); err != nil {
			return fmt.Errorf("plot %s: %w", name, err)
		}
	}
	return nil
}

func plotRuns(path string, runs []*rig.Run) error {
	goodput, latency, caps := plot.New(), plot.New(), plot.New()
	goodput.Title.Text, caps.X.Label.Text = runs[0].Scenario, "seconds"
	goodput.Y.Label.Text, latency.Y.Label.Text, caps.Y.Label.Text = "on time, a second", "p50 latency, ms", "cap"
	legend := plot.NewLegend()
	legend.Top, legend.Left = true, true

	offered := curve(runs[0], func(b rig.Bucket) float64 { return float64(b.Offered) / rig.Step.Seconds() })
	offered.LineStyle = draw.LineStyle{Color: color.Gray{Y: 170}, Width: 1, Dashes: plotutil.Dashes(2)}
	goodput.Add(offered)
	legend.Add("offered", offered)
	for i, run := range runs {
		style := draw.LineStyle{Color: plotutil.DarkColors[i%len(plotutil.DarkColors)], Width: 1}
		if run.Limiter == limiter.Headroom {
			style = draw.LineStyle{Color: color.Black, Width: 2}
		}
		onTime := curve(run, func(b rig.Bucket) float64 { return float64(b.OnTime) / rig.Step.Seconds() })
		p50 := curve(run, func(b rig.Bucket) float64 { return max(milliseconds(b.P50), 1) })
		onTime.LineStyle, p50.LineStyle = style, style
		goodput.Add(onTime)
		latency.Add(p50)
		for _, stretch := range capStretches(run) {
			caps.Add(&plotter.Line{XYs: stretch, LineStyle: style})
		}
		legend.Add(fmt.Sprintf("%s %.2f", run.Limiter, scoreOf(run)), onTime)
	}
	goodput.Y.Min = 0
	for _, p := range []*plot.Plot{latency, caps} {
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
		p.Y.Min, p.Y.Max = 1, max(p.Y.Max, 10)
	}
	return savePanels(path, [][]*plot.Plot{{goodput}, {latency}, {caps}}, legend, (runs[0].Calm + runs[0].Scored).Seconds())
}

func savePanels(path string, panels [][]*plot.Plot, legend plot.Legend, seconds float64) error {
	const width, height, legendWidth, pad = 10 * vg.Inch, 7 * vg.Inch, 1.9 * vg.Inch, 8
	image := vgimg.New(width, height)
	whole := draw.New(image)
	for _, row := range panels {
		row[0].X.Min, row[0].X.Max = 0, seconds
	}
	tiles := draw.Tiles{Rows: len(panels), Cols: 1, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, row := range plot.Align(panels, tiles, draw.Crop(whole, 0, -legendWidth, 0, 0)) {
		panels[i][0].Draw(row[0])
	}
	legend.Draw(draw.Crop(whole, width-legendWidth, 0, 0, -3*pad))
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: image}.WriteTo(file)
	return errors.Join(err, file.Close())
}

func curve(run *rig.Run, value func(rig.Bucket) float64) *plotter.Line {
	line := &plotter.Line{}
	for buckets := range slices.Chunk(run.Timeline, stepsInPoint) {
		point := plotter.XY{X: (float64(len(line.XYs)) + 0.5) * stepsInPoint * rig.Step.Seconds()}
		for _, bucket := range buckets {
			point.Y += value(bucket) / float64(len(buckets))
		}
		line.XYs = append(line.XYs, point)
	}
	return line
}

// capStretches returns a curve for each time in which a cap was in force.
func capStretches(run *rig.Run) (stretches []plotter.XYs) {
	for i, sample := range run.Samples {
		if sample.Cap < 1 || sample.At > run.Calm+run.Scored {
			continue
		}
		if i == 0 || run.Samples[i-1].Cap < 1 {
			stretches = append(stretches, nil)
		}
		last := &stretches[len(stretches)-1]
		*last = append(*last, plotter.XY{X: sample.At.Seconds(), Y: sample.Cap})
	}
	return stretches
}
