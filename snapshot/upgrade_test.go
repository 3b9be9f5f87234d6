package snapshot_test

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

func TestSystemHeadersInAnOldFileAreNotTheUsers(t *testing.T) {
	s, err := snapshot.Read(strings.NewReader(`{"schema_version": 1, "verdict": "running", "jobs": [{"stacks": [{"frames": [
		{"origin": "program", "file": "/usr/include/c++/12/mutex"}, {"origin": "program", "file": "/src/main.cpp"}]}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if frames := s.Jobs[0].Stacks[0].Frames; !frames[0].Installed || frames[1].Installed {
		t.Errorf("the frames are %+v", frames)
	}
}
