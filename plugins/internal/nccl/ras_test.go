package nccl

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// Jobs on one node share the port, and pids repeat from node to node.
func TestOnlyAnAnswerAboutTheRankIsUsed(t *testing.T) {
	const answer = `{"communicators": [{"hash": "0xab", "secondary_hash": "0x1:0x2", "size": 3, "ranks": [
		{"rank": 0, "host": "127.0.0.1", "pid": 70, "collective_counts": {"AllReduce": 3}},
		{"rank": 1, "host": "192.0.2.9", "pid": 70}, {"rank": 2, "host": "192.0.2.9", "pid": 71}, {"rank": 3, "host": "127.0.0.1", "pid": 72}]}]}`
	var a rasAnswer
	mpitest.Must(t, json.Unmarshal([]byte(answer), &a.status))
	if comms, err := a.commsOf(70); err != nil || len(comms) != 1 || comms[0] != (comm{hash: 0xab, firstHost: 1, firstProcess: 2, size: 3, launched: [5]int64{4: 3}}) {
		t.Errorf("got %+v, %v", comms, err)
	}
	for pid, why := range map[int]string{71: "does not have this process", 72: "makes no sense"} {
		if _, err := a.commsOf(pid); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("pid %d: %v", pid, err)
		}
	}
}

func TestRASIsAskedOnLoopbackOnly(t *testing.T) {
	for address, want := range map[string]bool{"localhost:28028": true, "[::1]:1": true, "192.0.2.9:28028": false, "example.org:80": false, "localhost": false} {
		if _, got := onLoopback(address); got != want {
			t.Errorf("%s: %v", address, got)
		}
	}
}
