package console

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/pdbg/pdbg/control"
)

// The size of a picture, and the shades of a heat map from low to high.
const (
	pictureColumns, mapRows, lineRows = 60, 12, 8
	shades                            = ".:-=+*#%@"
)

// draw shows an array of each rank: a vector as a line, a matrix as a heat map.
func (c *Console) draw(ctx context.Context, argument string, result *Result) error {
	err := c.ask(ctx, control.Request{Op: control.Draw, Text: argument, Number: pictureColumns, Count: mapRows}, result)
	result.list(func(r *control.Reply) string {
		if len(r.Values) == 0 || r.Values[0].Picture == nil {
			return ""
		}
		return drawn(r.Values[0].Picture)
	})
	return err
}

func drawn(p *control.Picture) string {
	low, high := math.Inf(1), math.Inf(-1)
	for _, bin := range p.Bins {
		if bin.Finite {
			low, high = min(low, bin.Min), max(high, bin.Max)
		}
	}
	level := func(x float64, levels int) int {
		if high <= low {
			return 0
		}
		return min(levels-1, int((x/2-low/2)/(high/2-low/2)*float64(levels)))
	}
	row := func(bins []control.Bin, mark func(control.Bin) byte) string {
		marks := []byte(strings.Repeat("!", len(bins)))
		for i, bin := range bins {
			if !bin.NotFinite {
				marks[i] = mark(bin)
			}
		}
		return "|" + string(marks) + "|"
	}
	if p.Down == "" {
		text := "across " + p.Across + "; ! is not finite"
		for y := lineRows - 1; y >= 0; y-- {
			label := map[int]string{0: fmt.Sprintf("%.6g", low), lineRows - 1: fmt.Sprintf("%.6g", high)}[y]
			if y == 0 || high > low {
				text += fmt.Sprintf("\n%13s ", label) + row(p.Bins, func(bin control.Bin) byte {
					if level(bin.Min, lineRows) <= y && y <= level(bin.Max, lineRows) {
						return '*'
					}
					return ' '
				})
			}
		}
		return text
	}
	// A cell shows its value that is furthest from the usual, so that a lone one is seen.
	var middles []float64
	for _, bin := range p.Bins {
		middles = append(middles, bin.Min/2+bin.Max/2)
	}
	usual, text := median(middles), "across "+p.Across+", down "+p.Down
	for bins := p.Bins; len(bins) >= p.Columns; bins = bins[p.Columns:] {
		text += "\n  " + row(bins[:p.Columns], func(bin control.Bin) byte {
			if usual-bin.Min > bin.Max-usual {
				return shades[level(bin.Min, len(shades))]
			}
			return shades[level(bin.Max, len(shades))]
		})
	}
	return text + fmt.Sprintf("\n  %.6g %s %.6g; ! is not finite", low, shades, high)
}
