package html

import (
	"fmt"
	"time"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// The pictures of a profile, in the template's coordinates.
const (
	pictureWidth, labelWidth = 980, 130
	laneHeight, flameHeight  = 22, 18
	mostLanes, mostStretches = 32, 100
	deepestFlame             = 60
	charWidth                = 7.3
)

type profile struct {
	Columns []view.ShareColumn
	// Lanes are the labels of the ranks over time, and Bars their stretches.
	Lanes, Bars []bar
	Height      int
	Span        string
	Flames      []flame
}

type flame struct {
	Ranks  snapshot.RankSet
	Bars   []bar
	Height int
}

type bar struct {
	X, Y, Width, Height float64
	Class, Text, Title  string
}

// newProfile returns nil for a job that was not sampled.
func newProfile(s *snapshot.Snapshot, j *view.Job) *profile {
	if j.Profile == nil {
		return nil
	}
	p := &profile{Columns: j.ShareColumns(), Span: wording.Duration(time.Duration(j.Profile.Millis) * time.Millisecond)}
	for _, lane := range j.Timeline(mostLanes, j.Stretches(mostStretches)) {
		p.addLane(lane)
	}
	for _, ranks := range j.FlameGroups(s) {
		root, f := j.Flame(ranks), flame{Ranks: ranks}
		f.add(root, 0, 0, float64(root.Count))
		p.Flames = append(p.Flames, f)
	}
	return p
}

// addLane stacks each stretch's activities in proportion.
func (p *profile) addLane(lane view.Lane) {
	p.Lanes = append(p.Lanes, bar{Y: float64(p.Height), Text: fit(wording.Ranks(lane.Ranks), labelWidth)})
	width := float64(pictureWidth-labelWidth) / float64(len(lane.Cells))
	for i, cell := range lane.Cells {
		total, y := 0, float64(p.Height)
		for _, count := range cell {
			total += count
		}
		for activity, count := range cell {
			if count > 0 {
				height := float64((laneHeight-4)*count) / float64(total)
				p.Bars, y = append(p.Bars, bar{X: labelWidth + float64(i)*width, Y: y, Width: width, Height: height, Class: string(snapshot.Activities[activity])}), y+height
			}
		}
	}
	p.Height += laneHeight
}

func (f *flame) add(caller *view.Flame, x float64, depth int, total float64) {
	for _, c := range caller.Callees {
		width, class := pictureWidth*float64(c.Count)/total, snapshot.Computing
		if commlib.IsLibrary(c.Origin) {
			class = snapshot.Waiting
		} else if c.Origin == snapshot.OriginSystem {
			class = snapshot.Unseen
		}
		if width >= 1 && depth < deepestFlame {
			f.Bars = append(f.Bars, bar{x, float64(depth * flameHeight), width, flameHeight, string(class), fit(wording.Name(c.Name), width), fmt.Sprintf("%s: %.1f%%", c.Name, 100*float64(c.Count)/total)})
			f.Height = max(f.Height, (depth+1)*flameHeight)
			f.add(c, x, depth+1, total)
		}
		x += width
	}
}

// fit cuts a text to a width.
func fit(text string, width float64) string {
	switch runes, room := []rune(text), int((width-6)/charWidth); {
	case len(runes) <= room:
		return text
	case room < 3:
		return ""
	default:
		return string(runes[:room-1]) + "…"
	}
}
