package debuginfo

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestResolveIndexes(t *testing.T) {
	lookUp := func(index uint64) (uint64, bool) { return 0x4000 + index, index < 200 }
	for name, c := range map[string]struct{ code, want string }{
		"an address":                   {"a102", "03 0240000000000000"},
		"a long index":                 {"a18101 2308", "03 8140000000000000 2308"},
		"a thread-local offset":        {"a200 9b", "0e 0040000000000000 9b"},
		"pieces":                       {"a100 9304 55 9304 a101 9308", "03 0040000000000000 9304 55 9304 03 0140000000000000 9308"},
		"an operand like an operation": {"91a101", "91a101"},
		"an index beyond the table":    {"a1ff01", "a1ff01"},
		"a missing operand":            {"a1", "a1"},
		"an unknown operation":         {"ff a100", "ff a100"},
	} {
		code, err := hex.DecodeString(strings.ReplaceAll(c.code, " ", ""))
		mpitest.Must(t, err)
		if got := hex.EncodeToString(resolveIndexes(code, lookUp)); got != strings.ReplaceAll(c.want, " ", "") {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
