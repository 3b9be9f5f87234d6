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

func TestShortenedOutlierDoesNotLookLikeTheOthers(t *testing.T) {
	array := func(thirtieth string) string {
		return "{" + strings.Repeat("1, ", 29) + thirtieth + ", " + strings.Repeat("1, ", 170) + "... 900 in all}"
	}
	var replies []control.Reply
	for rank, v := range []control.Value{{Text: array("7.5"), Digest: "a"}, {Text: array("1"), Digest: "b"}, {Text: array("1")}, {Text: array("1")}} {
		replies = append(replies, control.Reply{Rank: rank, Values: []control.Value{v}})
	}
	for i, want := range []string{"in all}  (differs further on, first with 7.5)", "in all}  (differs further on)", "in all}"} {
		if got := Across(replies)[0].Groups[i].Text; !strings.HasSuffix(got, want) || len(got) > 100 {
			t.Errorf("got %q, want it short and ending in %q", got, want)
		}
	}
}

func TestVariablesAreNotTakenForCommands(t *testing.T) {
	for line, want := range map[string]bool{"x + 1": false, "info": false, "info == 0": false, "x/4fg p": true, "info locals": true} {
		if IsCommand(line) != want {
			t.Errorf("IsCommand(%q) is %v", line, !want)
		}
	}
}
