package classes_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

func written(t *testing.T, s *snapshot.Snapshot) []byte {
	var file bytes.Buffer
	if err := s.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// loadLarge pads a snapshot's file to the size from which it is read rank by rank.
func loadLarge(t *testing.T, text []byte) (*snapshot.Snapshot, error) {
	path := filepath.Join(t.TempDir(), "large.json")
	if err := os.WriteFile(path, slices.Concat(text[:1], bytes.Repeat([]byte(" "), 64<<20), text[1:]), 0o600); err != nil {
		t.Fatal(err)
	}
	return classes.Load(path)
}

func TestALargeFileOpensWhole(t *testing.T) {
	earlier, latest := synthetic.Looks(synthetic.Mesh(2100), synthetic.Ring(3))
	earlier.Jobs[1].ID, latest.Jobs[1].ID, earlier.Jobs[0].Ranks[7].Queues.Receives = "small", "small", nil
	diagnose.Apply(earlier, latest)
	text := written(t, latest)
	if listed, err := snapshot.Read(bytes.NewReader(text)); err != nil || len(listed.Jobs[0].Earlier.Ranks) != 2100 || len(listed.Jobs[0].Waits) == 0 {
		t.Fatalf("what was written piece by piece is not whole: %v", err)
	}
	s, err := loadLarge(t, text)
	if err != nil {
		t.Fatal(err)
	}
	if s.Jobs[0].Classes == nil || s.Jobs[1].Len() != 3 || !bytes.Equal(written(t, s), text) {
		t.Errorf("it holds %d and %d ranks, not as they were", s.Jobs[0].Len(), s.Jobs[1].Len())
	}
	if diagnose.Replay(s); !bytes.Equal(written(t, s), text) {
		t.Errorf("its diagnosis is now %s, with doubts %q", s.Verdict, s.Doubts)
	}
	if _, err := loadLarge(t, text[:len(text)/2]); err == nil || !strings.Contains(err.Error(), "truncated") {
		t.Errorf("half of it gives %v", err)
	}
}
