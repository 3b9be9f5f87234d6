package elfx

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/attach/flow"
)

var (
	listed          = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t(?:bnd )?(\S+)[^\n]*?(?:\b([0-9a-f]+) <[^\n]*)?$`)
	conditionalJump = regexp.MustCompile(`^(j[^m]\w*|b\.\w+|[ct]bn?z)$`)
)

// objdump is the oracle, on the C library of each kind of machine.
func TestFlowHasTheBranchesThatObjdumpShows(t *testing.T) {
	for _, prefix := range []string{"", "aarch64-linux-gnu-"} {
		t.Run(prefix+"gcc", func(t *testing.T) {
			path, err := exec.Command(prefix+"gcc", "-print-file-name=libc.so.6").Output()
			if err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			library := strings.TrimSpace(string(path))
			f, err := Open(library, "", library)
			if err != nil {
				t.Fatal(err)
			}
			for _, name := range strings.Fields("getaddrinfo glob64 getopt_long regcomp qsort_r strtok_r") {
				entry := f.Lookup(name).Addr
				code := f.Flow(entry)
				listing, err := exec.Command(prefix+"objdump", "-d", "--no-show-raw-insn", "--start-address="+strconv.FormatUint(entry, 10),
					"--stop-address="+strconv.FormatUint(f.Row(entry).End, 10), library).Output()
				if err != nil || code == nil {
					t.Fatalf("%s was not decoded: %v", name, err)
				}
				compareBranches(t, code, string(listing))
			}
		})
	}
}

func TestFlowOfVectorCode(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the instructions are those of x86-64")
	}
	const source = "void out(void); void scale(double *u, int n) { for (int i = 0; i < n; i++) u[i] *= 3; if (n) out(); out(); }"
	library := filepath.Join(t.TempDir(), "scale.so")
	cmd := exec.Command("gcc", "-O3", "-march=skylake-avx512", "-shared", "-fPIC", "-xc", "-", "-o", library)
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	listing, _ := exec.Command("objdump", "--disassemble=scale", "--no-show-raw-insn", library).Output()
	f, err := Open(library, "", library)
	if err != nil || !strings.Contains(string(listing), "vzeroupper") || f.Flow(f.Lookup("scale").Addr) == nil {
		t.Fatalf("it was not decoded: %v\n%s", err, listing)
	}
	compareBranches(t, f.Flow(f.Lookup("scale").Addr), string(listing))
}

func compareBranches(t *testing.T, code flow.Function, listing string) {
	rows := listed.FindAllStringSubmatch(listing, -1)
	if len(rows) == 0 {
		t.Errorf("no instruction in\n%s", listing)
	}
	for _, row := range rows {
		at, _ := strconv.ParseUint(row[1], 16, 64)
		to, _ := strconv.ParseUint(row[3], 16, 64)
		in := code[code.Index(at)]
		isTest := in.At == at && in.Kind == flow.Test
		if isTest != conditionalJump.MatchString(row[2]) || (isTest && code[in.Target].Kind != flow.TailCall && code[in.Target].At != to && code.Index(to) != in.Target-1) {
			t.Errorf("%s was decoded as %+v", row[0], in)
		}
	}
}
