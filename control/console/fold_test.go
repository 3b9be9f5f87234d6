package console

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/control"
)

func printed(xs ...float64) []string {
	var result Result
	for rank, x := range xs {
		v := control.Value{Name: "x", Type: "double", Text: strconv.FormatFloat(x, 'g', -1, 64)}
		if !math.IsNaN(x) {
			v.Number = &x
		}
		result.Replies = append(result.Replies, control.Reply{Rank: rank, Values: []control.Value{v}})
	}
	result.values()
	return result.Lines
}

func TestOutliersStandOutAmongManyValues(t *testing.T) {
	xs := make([]float64, 1000)
	for i := range xs {
		xs[i] = 1 + float64(i)/1000
	}
	if lines := printed(xs...); strings.Contains(strings.Join(lines, "\n"), Outlier) || len(lines) != mostGroups+3 {
		t.Errorf("an even spread gave\n%s", strings.Join(lines, "\n"))
	}
	xs[700], xs[900] = 50, math.NaN()
	want := []string{"x  (double)", "  rank 700  50" + Outlier, "  rank 900  NaN" + Outlier, "  rank 0    1"}
	if lines := printed(xs...); !slices.Equal(lines[:4], want) {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
}

func TestEqualValuesFold(t *testing.T) {
	if got, want := printed(2, 2, 2), []string{"x = 2  (ranks 0-2)"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := strings.Join(printed(1, 1, 2, 2), "\n"); strings.Contains(got, Outlier) || !strings.Contains(got, "ranks 2-3  2") {
		t.Errorf("a tie gave\n%s", got)
	}
}

func TestSplit(t *testing.T) {
	if got, want := Split("bt;; print c == ';' \n locals;"), []string{"bt", "print c == 59", "locals"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
