package diagnose_test

import (
	"bytes"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/snapshot"
)

// saved returns the copy of a snapshot that a file would give.
func saved(t interface{ Fatal(...any) }, s *snapshot.Snapshot) *snapshot.Snapshot {
	var file bytes.Buffer
	if err := s.Write(&file); err != nil {
		t.Fatal(err)
	}
	loaded, err := snapshot.Read(&file)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func savedAndReplayed(t interface{ Fatal(...any) }, s *snapshot.Snapshot) *snapshot.Snapshot {
	s = saved(t, s)
	s.Verdict, s.Findings, s.Doubts = snapshot.Running, nil, nil
	diagnose.Replay(s)
	return s
}

// recordings returns the snapshots of real jobs in testdata, by their paths. The
// tests in e2e save them if PDBG_TEST_RECORD is set.
func recordings(t *testing.T) (paths []string, snapshots []*snapshot.Snapshot) {
	paths, _ = filepath.Glob("testdata/*/*.json.zst")
	if len(paths) < 100 {
		t.Fatalf("found only %d recordings", len(paths))
	}
	for _, path := range paths {
		s, err := snapshot.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		snapshots = append(snapshots, s)
	}
	return paths, snapshots
}

// guiltyRank matches the name of a recording from `make accuracy`.
var guiltyRank = regexp.MustCompile(`/injected/.*-rank(\d)-`)

// Each recording had the right verdict and first finding when it was made.
func TestRecordedJobsKeepTheirVerdicts(t *testing.T) {
	paths, snapshots := recordings(t)
	for i, recorded := range snapshots {
		t.Run(paths[i], func(t *testing.T) {
			s := savedAndReplayed(t, recorded)
			if strings.Contains(paths[i], "/still/") {
				if s.Verdict != snapshot.Stalled || len(s.Doubts) == 0 {
					t.Errorf("a correct job is %s, with doubts %q", gist(s), s.Doubts)
				}
				return
			}
			if guilty := guiltyRank.FindStringSubmatch(paths[i]); guilty != nil {
				if ranks := s.Findings[0].Ranks; len(ranks) > 2 || !slices.Contains(ranks, int(guilty[1][0]-'0')) {
					t.Errorf("got %s", gist(s))
				}
				return
			}
			lines := func(s *snapshot.Snapshot) (all []int) {
				for _, e := range slices.Concat(s.Findings, s.Warnings)[0].Evidence {
					all = append(all, e.Line)
				}
				slices.Sort(all)
				return slices.Compact(all)
			}
			if gist(s) != gist(recorded) || !slices.Equal(lines(s), lines(recorded)) {
				t.Errorf("got %s with doubts %q; want %s", gist(s), s.Doubts, gist(recorded))
			}
		})
	}
}

func TestSnapshotWithoutItsEarlierLookProvesNothing(t *testing.T) {
	s, err := snapshot.Load("../snapshot/testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	ranks := saved(t, s).Jobs[0].Ranks
	diagnose.Replay(s)
	if s.Verdict == snapshot.Deadlock || len(s.Findings) == 0 || !reflect.DeepEqual(ranks, s.Jobs[0].Ranks) {
		t.Errorf("got %s with doubts %q", gist(s), s.Doubts)
	}
}
