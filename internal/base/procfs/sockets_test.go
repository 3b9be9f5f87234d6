package procfs

import (
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

func TestParseSocket(t *testing.T) {
	const rest = " 01 0000001A:00000000 01:00000051 0000000B  1000        0 4711 2 0000000000000000 20 4 30 10 -1"
	for peer, want := range map[string]string{
		"02004D0A":                         "10.77.0.2",
		"0000000000000000FFFF000002004D0A": "10.77.0.2",
		"000000FD000000000000000007000000": "fd00::7",
		"0100007F":                         "",
		"00000000000000000000000001000000": "",
		"rem_address":                      "",
	} {
		inode, got := parseSocket("   3: 03004D0A:0400 " + peer + ":8AE2" + rest)
		if want == "" && got.Bytes == 0 {
			continue
		}
		if inode != 4711 || got != (snapshot.Undelivered{To: want, Bytes: 26, Retries: 11}) {
			t.Errorf("%s: inode %d, %+v", peer, inode, got)
		}
	}
}
