package hostlist

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for list, want := range map[string]string{
		"n1, n2:4 n1":          "n1 n2",
		"gpu[08-10,3],r[1-2]x": "gpu08 gpu09 gpu10 gpu3 r1x r2x",
		"r[1-2]n[1,2]":         "r1n1 r1n2 r2n1 r2n2",
	} {
		if hosts, err := Parse(list); err != nil || strings.Join(hosts, " ") != want {
			t.Errorf("%q gave %q, %v", list, hosts, err)
		}
	}
	for _, list := range []string{"-oProxyCommand=x", "a;b", "$(x)", "n[3-1]", "n[1", "n[0-999][0-999]"} {
		if hosts, err := Parse(list); err == nil {
			t.Errorf("%q gave %d hosts", list, len(hosts))
		}
	}
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "nodes")
	if err := os.WriteFile(path, []byte("\ufeffn1 slots=4\r\n\r\n# spare\r\n  n2:8 # fat\r\nn1"), 0o644); err != nil {
		t.Fatal(err)
	}
	if hosts, err := ReadFile(path); err != nil || strings.Join(hosts, " ") != "n1 n2" {
		t.Errorf("got %q, %v", hosts, err)
	}
}
