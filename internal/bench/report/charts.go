package report

import (
	"fmt"
	"html/template"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"

	"gasket/internal/bench/result"
	"gasket/internal/bench/stats"
)

// chart holds only words of our own, because the drawing library is not trusted to escape any others.
type chart struct {
	Title, Axis string
	labels      []string
	lines       []line
	// distribution has too many points to mark.
	distribution bool
}

type line struct {
	name   string
	values []float64
}

func chartsOf(r *result.Result) []chart {
	var all []chart
	if sweep := r.Workload.Sweep; sweep != nil {
		prefill := func(t *result.Test) *result.Figure { return t.Prefill }
		decode := func(t *result.Test) *result.Figure { return t.Decode }
		depth := axis{"depth (tokens)", sweep.Depth, func(s *result.Shape) *int { return &s.Depth }}
		concurrency := axis{"concurrency", sweep.Concurrency, func(s *result.Shape) *int { return &s.Concurrency }}
		for _, x := range []axis{depth, concurrency} {
			if len(x.values) > 1 {
				all = append(all, speedChart(r, "Prefill, tokens/s", x, prefill), speedChart(r, "Decode, tokens/s", x, decode))
			}
		}
		all = append(all, distribution(r, "first token (ms), all shapes", func(t *result.Target) (values []float64) {
			for _, test := range t.Tests {
				values = append(values, test.TTFT.Sorted()...)
			}
			return slices.Sorted(slices.Values(values))
		}))
	} else {
		for i, figure := range r.Targets[0].Load.Latencies() {
			all = append(all, distribution(r, figure.Name, func(t *result.Target) []float64 { return t.Load.Latencies()[i].Sorted() }))
		}
	}
	return slices.DeleteFunc(all, func(c chart) bool { return len(c.lines) == 0 })
}

// axis is the part of a shape that varies along a chart.
type axis struct {
	name   string
	values []int
	field  func(*result.Shape) *int
}

// speedChart draws a line for each target and for each setting of the rest of the shape. A withheld figure is a gap.
func speedChart(r *result.Result, title string, x axis, pick func(*result.Test) *result.Figure) chart {
	c := chart{Title: title, Axis: x.name}
	points := slices.Sorted(slices.Values(x.values))
	for _, point := range points {
		c.labels = append(c.labels, fmt.Sprint(point))
	}
	for i, target := range r.Targets {
		for _, test := range target.Tests {
			rest, figure := test.Shape, pick(&test)
			at := slices.Index(points, *x.field(&rest))
			if test.ContextPhase || figure.Mean == nil || at < 0 {
				continue
			}
			*x.field(&rest) = -1
			name := lineName(r.Workload.Sweep, i, rest)
			n := slices.IndexFunc(c.lines, func(l line) bool { return l.name == name })
			if n < 0 {
				n, c.lines = len(c.lines), append(c.lines, line{name, slices.Repeat([]float64{charts.GetNullValue()}, len(points))})
			}
			c.lines[n].values[at] = *figure.Mean
		}
	}
	return c
}

// lineName names the sizes that differ between lines.
func lineName(sweep *result.SweepWorkload, target int, rest result.Shape) string {
	name := result.Label(target)
	for _, size := range []struct {
		prefix string
		value  int
		all    []int
	}{{"pp", rest.PP, sweep.PP}, {"tg", rest.TG, sweep.TG}, {"d", rest.Depth, sweep.Depth}, {"c", rest.Concurrency, sweep.Concurrency}} {
		if size.value >= 0 && len(size.all) > 1 {
			name += fmt.Sprint(" ", size.prefix, size.value)
		}
	}
	return name
}

func distribution(r *result.Result, title string, sorted func(*result.Target) []float64) chart {
	c := chart{Title: "Distribution of " + title, Axis: "percentile", distribution: true}
	for percent := range 101 {
		c.labels = append(c.labels, fmt.Sprint(percent))
	}
	for i := range r.Targets {
		if values := sorted(&r.Targets[i]); len(values) > 0 {
			l := line{name: result.Label(i)}
			for percent := range c.labels {
				l.values = append(l.values, stats.Percentile(values, float64(percent)))
			}
			c.lines = append(c.lines, l)
		}
	}
	return c
}

// SVG draws the chart.
func (c chart) SVG() (template.HTML, error) {
	var data [][]float64
	var names []string
	for _, l := range c.lines {
		data, names = append(data, l.values), append(names, l.name)
	}
	option := charts.NewLineChartOptionWithData(data)
	option.Legend.SeriesNames = names
	option.XAxis.Labels, option.XAxis.Title = c.labels, c.Axis
	option.YAxis[0].Min, option.YAxis[0].PreferNiceIntervals = new(0.0), new(true)
	option.YAxis[0].ValueFormatter = func(value float64) string { return humanize.CommafWithDigits(value, 2) }
	if c.distribution {
		option.Symbol = charts.Symbol{Shape: charts.SymbolNone}
		option.XAxis.BoundaryGap, option.XAxis.LabelCount = new(false), 11
	}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 560, Height: 340})
	if err := painter.LineChart(option); err != nil {
		return "", err
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err
}
