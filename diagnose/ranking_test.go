package diagnose_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/diagnose/internal/choose"
	"github.com/pdbg/pdbg/diagnose/internal/detect"
	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

var update = flag.Bool("update", false, "write "+findingsFile+" anew")

// findingsFile has what is said of each recording. Read its changes before you commit them.
const findingsFile = "testdata/findings.txt"

// cases are the recordings, and made-up jobs for what no recorded one shows.
func cases(t *testing.T) (paths []string, snapshots []*snapshot.Snapshot) {
	lossy := synthetic.NewJob(2)
	lossy.Recv(0, 1, 0)
	lossy.Recv(1, 0, 0)
	lossy.Ranks[1].Undelivered = &snapshot.Undelivered{To: "10.0.0.1", Bytes: 26, Retries: 4}

	twoCycles := synthetic.NewJob(5)
	for rank := range 3 {
		twoCycles.Ssend(rank, (rank+1)%3, 0)
	}
	twoCycles.Recv(3, 4, 0)
	twoCycles.Recv(4, 3, 0)

	twoMisses := synthetic.NewJob(3)
	twoMisses.Recv(0, 1, 0)
	twoMisses.Arrive(0, 2, 0)
	twoMisses.Recv(1, 0, 14)
	twoMisses.Arrive(1, 0, 41)
	twoMisses.Finalize(2)

	paths, snapshots = recordings(t)
	return append(paths, "made-up/lossy", "made-up/two cycles", "made-up/two misses"),
		append(snapshots, saved(t, diagnosed(lossy)), saved(t, diagnosed(twoCycles)), saved(t, diagnosed(twoMisses)))
}

// said replays a recording, and returns its line of findingsFile.
func said(path string, s *snapshot.Snapshot) string {
	diagnose.Replay(s)
	line := strings.TrimSuffix(strings.TrimPrefix(path, "testdata/"), ".json.zst") + " | " + gist(s)
	for _, f := range s.Findings[:min(1, len(s.Findings))] {
		line += " | " + f.Summary
		for _, other := range f.Alternatives {
			line += fmt.Sprintf(" | or %s %s", other.Kind, snapshot.NewRankSet(other.Ranks...))
		}
	}
	return line
}

func expectedFindings(t *testing.T) []string {
	text, err := os.ReadFile(findingsFile)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestFindingsAreCurrent(t *testing.T) {
	paths, snapshots := cases(t)
	var lines []string
	for i, s := range snapshots {
		lines = append(lines, said(paths[i], s))
	}
	if *update {
		if err := os.WriteFile(findingsFile, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want := expectedFindings(t)
	for _, line := range lines {
		if !slices.Contains(want, line) {
			t.Errorf("%s lacks this; if it is right, run `make generate`:\n%s", findingsFile, line)
		}
	}
}

// What no recording needs is either untested or of no use.
func TestEachDetectorRuleAndReasonIsNeeded(t *testing.T) {
	paths, snapshots := cases(t)
	want, detectors, rules := expectedFindings(t), detect.Detectors, choose.Rules
	breaksARecording := func() (broken bool) {
		defer func() {
			broken = recover() != nil || broken // a trouble is left with no hypothesis
			detect.Detectors, choose.Rules = detectors, rules
		}()
		for i, s := range snapshots {
			if !slices.Contains(want, said(paths[i], s)) {
				return true
			}
		}
		return false
	}
	if breaksARecording() {
		t.Fatal("a recording is broken with everything on")
	}
	for i, d := range detectors {
		if detect.Detectors = slices.Delete(slices.Clone(detectors), i, i+1); !breaksARecording() {
			t.Errorf("no recording needs the detector %q", d.Name)
		}
	}
	for i, rule := range rules {
		if choose.Rules = slices.Delete(slices.Clone(rules), i, i+1); !breaksARecording() {
			t.Errorf("no recording needs the rule %q", rule.Name)
		}
	}
	for _, reason := range []detect.Reason{detect.EarlyNeighbour, detect.LeftBehind, detect.Heartbeat} {
		detect.Detectors = slices.Clone(detectors)
		for i, d := range detectors {
			detect.Detectors[i].Find = func(j *facts.Job, trouble facts.Trouble) []detect.Hypothesis {
				found := d.Find(j, trouble)
				for k := range found {
					if found[k].Benign == reason {
						found[k].Benign = ""
					}
				}
				return found
			}
		}
		if !breaksARecording() {
			t.Errorf("no recording needs the reason %q", reason)
		}
	}
}

func TestTheOrderOfDetectorsMeansNothing(t *testing.T) {
	paths, snapshots := cases(t)
	slices.Reverse(detect.Detectors)
	defer slices.Reverse(detect.Detectors)
	want := expectedFindings(t)
	for i, s := range snapshots {
		if line := said(paths[i], s); !slices.Contains(want, line) {
			t.Error(line)
		}
	}
}

// rankFields are those that hold a rank of the job, besides the sets.
var rankFields = []string{"Rank.Rank", "World.Rank", "Op.Peer", "OpGroup.Peer", "Traffic.Peer", "Event.Root", "Call.Root", "Failure.Rank", "Blocker.Rank", "Rendezvous.Rank"}

// renumber gives each rank r the number to[r], wherever it is named below v.
func renumber(v reflect.Value, to []int) {
	if set, ok := v.Interface().(snapshot.RankSet); ok {
		var ranks []int
		for rank := range set.All() {
			ranks = append(ranks, to[rank])
		}
		v.Set(reflect.ValueOf(snapshot.NewRankSet(ranks...)))
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			renumber(v.Elem(), to)
		}
	case reflect.Slice:
		for i := range v.Len() {
			renumber(v.Index(i), to)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			switch field := v.Type().Field(i); {
			case !field.IsExported():
			case !slices.Contains(rankFields, v.Type().Name()+"."+field.Name):
				renumber(v.Field(i), to)
			case reflect.Indirect(v.Field(i)).IsValid() && reflect.Indirect(v.Field(i)).Int() >= 0:
				rank := reflect.Indirect(v.Field(i))
				rank.SetInt(int64(to[rank.Int()]))
			}
		}
	}
}

func permuted[T any](items []T, to []int) []T {
	moved := make([]T, len(items))
	for i, item := range items {
		moved[to[i]] = item
	}
	return moved
}

func TestRenumberingTheRanksRenumbersTheCulprits(t *testing.T) {
	paths, snapshots := cases(t)
	random := seed.Rand()
	for i, s := range snapshots {
		if diagnose.Replay(s); len(s.Jobs) != 1 || len(s.Findings) == 0 || s.Findings[0].Kind == snapshot.WrongLauncher {
			continue
		}
		other, to := saved(t, s), random.Perm(s.Jobs[0].Len())
		job := &other.Jobs[0]
		renumber(reflect.ValueOf(job), to)
		job.Ranks = permuted(job.Ranks, to)
		if job.Earlier != nil {
			job.Earlier.Ranks = permuted(job.Earlier.Ranks, to)
		}
		diagnose.Replay(other)
		var culprits []int
		for _, rank := range s.Findings[0].Ranks {
			culprits = append(culprits, to[rank])
		}
		slices.Sort(culprits)
		if f := other.Findings[0]; other.Verdict != s.Verdict || f.Kind != s.Findings[0].Kind || !slices.Equal(f.Ranks, culprits) {
			t.Errorf("%s is %s, but with the numbers %v it is %s", paths[i], gist(s), to, gist(other))
		}
	}
}

func TestTheUsersNamesAreNotPutIntoALibrarysTerms(t *testing.T) {
	s, err := snapshot.Load("testdata/torch/loader.json.zst")
	if err != nil {
		t.Fatal(err)
	}
	for _, stack := range s.Jobs[0].Stacks {
		for i := range stack.Frames {
			stack.Frames[i].File = strings.Replace(stack.Frames[i].File, "faults.py", "cuda_communicator.py", 1)
		}
	}
	diagnose.Replay(s)
	mentions(t, s.Findings[0].Summary, "cuda_communicator.py")
}
