package html

import (
	"fmt"
	"slices"
	"time"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// The plot's area in the template's coordinates.
const (
	plotLeft, plotWidth   = 80, 700
	plotBottom, plotRange = 210, 200
	mostCurves            = 8
)

// chart is resident memory over time.
type chart struct {
	Curves    []curve
	Top, Half string
	Span      string
	// LimitY is the height of the cgroup's limit, 0 if it is out of sight.
	LimitY int
}

type curve struct {
	Rank   int
	Points string
	// X and Y are the last point.
	X, Y   int
	Last   string
	LabelY int
}

// memoryChart plots the ranks that held the most; nil if none was sampled.
func memoryChart(j *view.Job) *chart {
	ranks := j.MostMemory(mostCurves)
	if len(ranks) == 0 {
		return nil
	}
	var times []time.Time
	var most, limit uint64 = 1, 0
	for _, rank := range ranks {
		for _, m := range j.At(rank).Memory {
			times, most, limit = append(times, m.Time), max(most, m.RSS), max(limit, m.Limit)
		}
	}
	if limit/2 > most {
		limit = 0
	}
	top := float64(max(most, limit)) * 1.05
	start := slices.MinFunc(times, time.Time.Compare)
	span := slices.MaxFunc(times, time.Time.Compare).Sub(start)
	y := func(bytes uint64) int { return plotBottom - int(float64(bytes)/top*plotRange) }
	c := &chart{Top: wording.Memory(uint64(top)), Half: wording.Memory(uint64(top / 2)), Span: wording.Duration(span)}
	if limit > 0 {
		c.LimitY = y(limit)
	}
	for _, rank := range ranks {
		line := curve{Rank: rank, LabelY: 20 + 18*len(c.Curves)}
		var points []byte
		for _, m := range j.At(rank).Memory {
			line.X = plotLeft + int(float64(m.Time.Sub(start))/float64(max(span, 1))*plotWidth)
			line.Y, line.Last = y(m.RSS), wording.Memory(m.RSS)
			points = fmt.Appendf(points, "%d,%d ", line.X, line.Y)
		}
		line.Points = string(points)
		c.Curves = append(c.Curves, line)
	}
	return c
}
