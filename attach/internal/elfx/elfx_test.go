package elfx

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

const source = `extern int outside(int); int first(void) { return 0; }
static inline int inner(int n) { return outside(n) + 1; }
int calls(int n) { return inner(n) * 2; }
int jumps(int n) { return outside(n + 3); }
`

func compile(t testing.TB, compiler string, flags ...string) []byte {
	out := filepath.Join(t.TempDir(), "lib.so")
	cmd := exec.Command(compiler, append(flags, "-g", "-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=4096", "-o", out, "-x", "c", "-")...)
	cmd.Stdin = bytes.NewReader([]byte(source))
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	data, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCallsLinesAndRules(t *testing.T) {
	const cross = "aarch64-linux-gnu-gcc"
	for name, command := range map[string][]string{
		"native":                  {"gcc"},
		"DWARF 4, no PLT":         {"gcc", "-gdwarf-4", "-fno-plt"},
		"only .debug_frame":       {"gcc", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"},
		"arm64":                   {cross},
		"arm64, signed, with BTI": {cross, "-mbranch-protection=standard"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(command[0]); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			f, err := Parse(compile(t, command[0], command[1:]...))
			if err != nil {
				t.Fatal(err)
			}
			calls, ret := f.Lookup("calls"), uint64(0)
			for at := calls.Addr + 4; at <= calls.Addr+calls.Size; at++ {
				if callee, _ := f.CallBefore(at); callee.Name == "outside" {
					ret = at
				}
			}
			if places := f.Places(ret - 1); len(places) != 2 || places[0].Function != "inner" || places[0].Line != 2 || places[1].Function != "calls" || places[1].Line != 3 {
				t.Errorf("the call that returns to %#x is at %+v", ret, places)
			}
			row := f.Row(ret - 1)
			if row == nil || row.Start != calls.Addr || row.CFA.Offset != 16 || row.Outermost {
				t.Fatalf("its rules are %+v", row)
			}
			saved := false
			for _, r := range row.Saved {
				saved = saved || (r.Number == row.Return && r.Rule == frame.RuleOffset && r.Offset == -8)
			}
			if jumps := f.TailCalls(f.Lookup("jumps")); !saved || len(jumps) != 1 || jumps[0].Target.Name != "outside" {
				t.Errorf("saved registers %+v, tail calls %+v", row.Saved, jumps)
			}
		})
	}
}

func TestDemangle(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZN4mesh4GridIdE6updateEv.isra.0": "mesh::Grid<double>::update",
		"__halo_MOD_exchange":              "halo::exchange",
		"halo_mp_exchange_":                "halo::exchange",
		"_QMhaloPexchange":                 "halo::exchange",
		"solve.constprop.0":                "solve",
		"main._omp_fn.0":                   "main._omp_fn.0",
	} {
		if got := Demangle(symbol); got != want {
			t.Errorf("%s gave %s, want %s", symbol, got, want)
		}
	}
}

// FuzzFile damages a library's symbols, unwind tables and DWARF.
func FuzzFile(f *testing.F) {
	f.Add(compile(f, "gcc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fromMemory, _ := FromMemory(bytes.NewReader(data), 0, data[:min(len(data), 4096)])
		whole, _ := Parse(data)
		for _, file := range []*File{whole, fromMemory} {
			if file == nil {
				continue
			}
			start, _ := file.Extent(elf.PF_X)
			for _, at := range []uint64{start, file.Lookup("calls").Addr + 8} {
				if s := file.Function(at); s.Name != "" && at-s.Addr >= s.Size {
					t.Errorf("%+v does not cover %#x", s, at)
				}
				file.Row(at)
				file.Places(at)
				file.CallBefore(at)
				file.TailCalls(file.Function(at))
			}
		}
	})
}
