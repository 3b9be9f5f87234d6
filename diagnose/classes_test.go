package diagnose_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// difference returns the first lines in which two snapshots would differ as files, or "".
func difference(apart, shared *snapshot.Snapshot) string {
	var want, got bytes.Buffer
	_, _ = apart.Write(&want), shared.Write(&got)
	at := 0
	for at < min(want.Len(), got.Len()) && want.Bytes()[at] == got.Bytes()[at] {
		at++
	}
	if at == want.Len() && at == got.Len() {
		return ""
	}
	around := func(text string) string { return text[max(0, at-300):min(len(text), at+300)] }
	return strings.Join([]string{"with each rank a class of its own:", around(want.String()), "with ranks that share classes:", around(got.String())}, "\n")
}

// apply is diagnose.Apply. It panics if the result depends on which ranks share a class.
func apply(earlier, latest *snapshot.Snapshot) {
	const mostApart = 5000 // more take seconds
	if len(latest.Jobs) > 0 && latest.Jobs[0].Len() > mostApart {
		diagnose.Apply(earlier, latest)
		return
	}
	apart := synthetic.InClasses(synthetic.Apart(latest))
	diagnose.Apply(earlier, latest)
	if earlier != nil {
		earlier = synthetic.InClasses(synthetic.Apart(earlier))
	}
	diagnose.Apply(earlier, apart)
	if !reflect.DeepEqual(diagnosis(apart), diagnosis(latest)) {
		panic(difference(diagnosis(apart), diagnosis(latest)))
	}
}

// diagnosis returns a snapshot without its ranks.
func diagnosis(s *snapshot.Snapshot) *snapshot.Snapshot {
	short := *s
	short.Jobs = nil
	for _, job := range s.Jobs {
		short.Jobs = append(short.Jobs, snapshot.Job{Waits: job.Waits})
	}
	return &short
}

func TestRecordedJobsAreTheSameAsClasses(t *testing.T) {
	paths, snapshots := recordings(t)
	for i, recorded := range snapshots {
		apart, shared := synthetic.Apart(recorded), synthetic.InClasses(recorded)
		diagnose.Replay(apart)
		diagnose.Replay(shared)
		if text := difference(diagnosis(apart), diagnosis(shared)); text != "" {
			t.Errorf("%s\n%s", paths[i], text)
		}
	}
}

// Each rank is copied several times, with other peers, tags and ids, so that classes have many members.
func TestAnyJobIsTheSameAsClasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := synthetic.Damaged(t)
		j.Multiply(t, 3)
		apply(synthetic.Looks(j.Mend()))
	})
}
