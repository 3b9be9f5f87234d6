package procfs

import (
	"testing"
)

func TestParseSocket(t *testing.T) {
	const rest = " 01 0000001A:00000000 01:00000051 0000000B  1000        0 4711 2 0000000000000000 20 4 30 10 -1"
	for peer, want := range map[string]string{
		"02004D0A":                         "10.77.0.2:35554",
		"0000000000000000FFFF000002004D0A": "10.77.0.2:35554",
		"000000FD000000000000000007000000": "[fd00::7]:35554",
		"0100007F":                         "127.0.0.1:35554",
		"rem_address":                      "invalid AddrPort",
	} {
		got := parseSocket("   3: 03004D0A:0400 " + peer + ":8AE2" + rest)
		if got.Inode != 4711 || got.State != Established || got.Remote.String() != want || got.Local.String() != "10.77.0.3:1024" || got.Unacknowledged != 26 || got.Retries != 11 {
			t.Errorf("%s: %+v", peer, got)
		}
	}
}
