package tui

import (
	"context"
	"flag"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"
	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
)

func TestMain(m *testing.M) {
	seed.SetRapid()
	_ = flag.Set("rapid.checks", "200")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func modelOf(jobs ...*synthetic.Job) *model {
	earlier, latest := synthetic.Looks(jobs...)
	diagnose.Apply(earlier, latest)
	return newModel(latest, nil)
}

func simulated(ctx context.Context, m *model, width, height int) (*app, tcell.SimulationScreen) {
	screen := tcell.NewSimulationScreen("UTF-8")
	_ = screen.Init() // fails only for an unknown character set
	screen.SetSize(width, height)
	a := newApp(ctx, screen, nil, Options{Color: true})
	a.model = m
	a.draw()
	return a, screen
}

// Keys and clicks may come faster than the screen is drawn, while the terminal
// is resized and the job changes.
func TestAnyInputOnAnySnapshot(t *testing.T) {
	keys := []key{keyUp, keyDown, keyDown, keyLeft, keyRight, keyPageDown, keyEnd, keyEnter, keyEnter, keyEnter, keyBack, keyNextTab, '1', '2', '3', '4', '5', '7', '?', 'J', 'a', 'o', '[', ']', 'n', 'N'}
	rapid.Check(t, func(t *rapid.T) {
		a, screen := simulated(t.Context(), modelOf(synthetic.Damaged(t), synthetic.TagTypo(700)), 80, 24)
		defer screen.Fini()
		a.pattern = "1"
		for range 60 {
			switch choice := rapid.IntRange(0, 19).Draw(t, "action"); choice {
			case 19:
				screen.SetSize(rapid.IntRange(0, 100).Draw(t, "width"), rapid.IntRange(0, 30).Draw(t, "height"))
			case 18:
				a.model = modelOf(synthetic.Damaged(t))
			case 17, 16:
				a.pressed = false
				a.handle(tcell.NewEventMouse(rapid.IntRange(0, 90).Draw(t, "x"), rapid.IntRange(0, 26).Draw(t, "y"), tcell.Button1, 0))
			default:
				a.key(rapid.SampledFrom(keys).Draw(t, "key"))
			}
			if rapid.Bool().Draw(t, "draw") {
				a.draw()
			}
		}
		screen.SetSize(80, 24)
		a.draw()
		if cells, _, _ := screen.GetContents(); cells[23*80].Runes[0] != '?' {
			t.Fatalf("the key hints are not in view")
		}
	})
}

// BenchmarkKey measures from a key to the finished screen, on 50,000 ranks.
func BenchmarkKey(b *testing.B) {
	m := modelOf(synthetic.Ring(50000))
	for name, keys := range map[string][]key{
		"diagnosis": {'1'}, "open rank": {'1', keyEnter}, "map": {'2'}, "map move": {'2', keyDown}, "map search": {'2', 'n'},
		"queues": {'3'}, "other end": {'3', keyEnd, keyEnter}, "queue search": {'3', 'n'}, "stacks": {'4'}, "graph": {'5'},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				a, _ := simulated(b.Context(), m, 80, 24)
				a.pattern = "not to be found"
				for _, k := range keys[:len(keys)-1] {
					a.key(k)
					a.draw()
				}
				b.StartTimer()
				a.key(keys[len(keys)-1])
				a.draw()
			}
		})
	}
}

func TestTheQueuesOfAHugeJobAreListedOnRequest(t *testing.T) {
	earlier, latest := synthetic.Looks(synthetic.Ring(mostEntries/2 + 50))
	latest = synthetic.InClasses(latest)
	diagnose.Apply(earlier, latest)
	a, screen := simulated(t.Context(), newModel(latest, nil), 100, 24)
	defer screen.Fini()
	press := func(want string, keys ...key) {
		for _, k := range keys {
			a.key(k)
			a.draw()
		}
		var shown []rune
		cells, _, _ := screen.GetContents()
		for _, cell := range cells {
			shown = append(shown, cell.Runes...)
		}
		if !strings.Contains(string(shown), want) {
			t.Fatalf("the screen lacks %q:\n%s", want, string(shown))
		}
	}
	press("ranks from 100000 on are not listed", '3')
	press("Rank 100000 has an unexpected message from rank 99999", keyEnd, keyEnter)
}
