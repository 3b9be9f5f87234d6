// Package expect compares what pdbg says of a live job with what a test wants.
package expect

import (
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// Finding is a verdict, and the first finding.
type Finding struct {
	Verdict snapshot.Verdict
	Kind    snapshot.Kind
	// Says is a part of the finding's words, and Line that of one of its rows.
	Ranks, Says string
	Line        int
}

// Words returns all that a finding says.
func Words(f snapshot.Finding) string {
	words := []string{f.Summary, f.Parted, f.Advice}
	for _, e := range f.Evidence {
		words = append(append(words, e.Text), e.Details...)
	}
	return strings.Join(words, "\n")
}

// IsIn reports whether a snapshot has it.
func (want Finding) IsIn(s *snapshot.Snapshot) bool {
	if s.Verdict != want.Verdict || len(s.Findings) == 0 {
		return false
	}
	first, atLine := s.Findings[0], false
	for _, e := range first.Evidence {
		atLine = atLine || e.Line == want.Line
	}
	return atLine && first.Kind == want.Kind && snapshot.NewRankSet(first.Ranks...).String() == want.Ranks && strings.Contains(Words(first), want.Says)
}

// Await dumps a job until its ranks have come to their fault. No dump before that may prove a deadlock.
func (want Finding) Await(t *testing.T, j *mpitest.Job) *snapshot.Snapshot {
	t.Helper()
	for pause := 200 * time.Millisecond; ; pause *= 2 {
		time.Sleep(pause)
		s := j.Dump()
		if want.IsIn(s) {
			t.Log(Report(s))
			return s
		}
		if s.Verdict == snapshot.Deadlock || pause > 5*time.Second {
			t.Fatalf("want %+v; got\n%s\n%s", want, Report(s), &j.Stderr)
		}
	}
}

// Report returns a snapshot as text.
func Report(s *snapshot.Snapshot) string {
	var b strings.Builder
	_ = ui.Text(&b, s, ui.Options{}) // a Builder takes all
	return b.String()
}
