package tui

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

func TestScreensOpenAtTheBranch(t *testing.T) {
	earlier, latest := synthetic.Looks(synthetic.Ring(4))
	odd := snapshot.NewRankSet(2)
	latest.Jobs[0].Partings = []snapshot.Parting{{Ranks: odd, Others: snapshot.NewRankSet(0),
		Branches: []snapshot.Branch{{File: "output.c", Path: "/src/output.c", Line: 2, Effect: snapshot.Skips, Ranks: odd}}}}
	diagnose.Apply(earlier, latest)
	_, screen := simulated(t.Context(), newModel(latest, nil), 100, 50)
	cells, _, _ := screen.GetContents()
	var shown strings.Builder
	for _, cell := range cells {
		shown.Write(cell.Bytes)
	}
	if !strings.Contains(shown.String(), "reading output.c") {
		t.Errorf("the first screen does not fetch the branch's source:\n%s", &shown)
	}
}
