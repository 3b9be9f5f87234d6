package python

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// listOpcodes prints each opcode with the name of its general form, its words of cache, and how it jumps.
const listOpcodes = `
import dis, json, opcode
general = {s: name for name, forms in getattr(opcode, "_specializations", {}).items() for s in forms}
caches = getattr(opcode, "_inline_cache_entries", {})
if isinstance(caches, list):
    caches = dict(zip(opcode.opname, caches))
def row(name, number):
    name = general.get(name, name)
    plain = opcode.opmap.get(name)
    return dict(Opcode=number, Name=name + " to" * (plain in dis.hasjabs) + " by" * (plain in dis.hasjrel), Caches=caches.get(name, 0))
print(json.dumps([row(*item) for item in getattr(dis, "_all_opmap", opcode.opmap).items() if item[1] < 256]))`

func TestOpcodesAreThoseOfEachVersion(t *testing.T) {
	// The first pattern that matches a name gives its role.
	patterns := []struct {
		name string
		role role
	}{
		{"^(SETUP_|END_ASYNC_FOR)", 0}, {"^JUMP_ABSOLUTE", jumpTo}, {" to", testTo}, {"^JUMP_BACKWARD", jumpBack}, {"^JUMP_FORWARD", jumpOn}, {"BACKWARD", testBack},
		{" by", testOn}, {"^RETURN_(VALUE|CONST)", returns}, {"^RAISE_VARARGS", raises}, {"^RERAISE", passesOn}, {"^EXTENDED_ARG", extends},
		{"^LOAD_GLOBAL", loadsGlobal}, {"^LOAD_NAME", loadsName}, {"^LOAD_(ATTR|METHOD)$", loadsAttribute}, {"", 0},
	}
	for minor, set := range instructionSets {
		python := filepath.Join(mpitest.Cache(), "python", fmt.Sprint("3.", minor), "bin", "python3")
		mpitest.NeedPrograms(t, python)
		out, err := exec.Command(python, "-c", listOpcodes).Output()
		mpitest.Must(t, err)
		var rows []struct {
			Opcode byte
			Name   string
			Caches int
		}
		mpitest.Must(t, json.Unmarshal(out, &rows))
		roles, caches := set.byOpcode()
		for _, row := range rows {
			at := 0
			for !regexp.MustCompile(patterns[at].name).MatchString(row.Name) {
				at++
			}
			rewritten := regexp.MustCompile("^(INSTRUMENTED|ENTER_EXECUTOR)").MatchString(row.Name)
			if rewritten != slices.Contains(set.rewritten, row.Opcode) || (!rewritten && (roles[row.Opcode] != patterns[at].role || caches[row.Opcode] != row.Caches)) {
				t.Errorf("Python 3.%d has %+v", minor, row)
			}
		}
	}
}
