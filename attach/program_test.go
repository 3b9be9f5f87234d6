package attach

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// The loop has run often enough for the interpreter to have specialised its instructions.
func TestFlowOfEachPython(t *testing.T) {
	const source = "looks/flow.py"
	for minor := 9; minor <= 14; minor++ {
		t.Run(fmt.Sprint("3.", minor), func(t *testing.T) {
			python := filepath.Join(mpitest.Cache(), "python", fmt.Sprint("3.", minor), "bin", "python3")
			mpitest.NeedPrograms(t, python)
			job := mpitest.Start(t, os.Environ(), python, mpitest.Source(source))
			job.Await("ready", 1)
			p, err := Open(job.Cmd.Process.Pid)
			mpitest.Must(t, err)
			view, err := p.Look(func(*View) {})
			mpitest.Must(t, err)
			at := p.ScriptPositions(&view.Threads[0])[1]
			var got []string
			code := at.Program.Function(at.Function)
			for _, in := range code {
				if line := at.Program.Line(at.Function, in.At); in.Kind == flow.Test {
					got = append(got, fmt.Sprint("test ", line))
				} else if in.Function != 0 {
					got = append(got, fmt.Sprint(in.Callee, " ", line))
				}
			}
			line := func(marker string) int { return mpitest.Line(t, source, marker) }
			want := []string{fmt.Sprint("test ", line("loops")), fmt.Sprint("test ", line("decides")), fmt.Sprint(".rest ", line("calls"))}
			if !slices.Equal(got, want) || at.Program.Line(at.Function, code[code.Index(at.At)].At) != line("calls") {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
