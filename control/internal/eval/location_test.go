package eval

import (
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

func TestUnknownOperationIsNotOptimizedOut(t *testing.T) {
	for code, want := range map[string]string{
		"":                 "optimized out",
		"\xa3\x01\x55\x9f": "optimized out", // the value that a register had at the call
		"\x75\x00":         "optimized out", // a register that the frame has lost
		"\xa8\x00":         "cannot be read",
		"\xee":             "cannot be read",
	} {
		_, _, err := op.ExecuteStackProgram(op.DwarfRegisters{}, []byte(code), 8, nil)
		if err == nil || !strings.HasPrefix(whyNotLocated(err).Error(), want) {
			t.Errorf("%x gave %v; want %s", code, err, want)
		}
	}
}
