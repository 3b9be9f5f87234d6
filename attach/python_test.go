package attach

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestPythonFrames(t *testing.T) {
	const source = "looks/frames.py"
	interpreters := map[string]string{"system": "/usr/bin/python3"} // stripped
	for minor := 9; minor <= 14; minor++ {
		version := fmt.Sprint("3.", minor)
		interpreters[version] = filepath.Join(mpitest.Cache(), "python", version, "bin", "python3")
	}
	at := func(function, marker string) string {
		return fmt.Sprint(function, ":", mpitest.Line(t, source, marker))
	}
	want := []string{
		at("größe", "main sleeps") + " " + at("größe", "recurses") + " " + at("<module>", "starts"),
		at("run", "worker sleeps"),
	}
	for name, python := range interpreters {
		t.Run(name, func(t *testing.T) {
			if _, err := os.Stat(python); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			job := mpitest.Start(t, os.Environ(), python, mpitest.Source(source))
			job.Await("ready", 2)
			p, err := Open(job.Cmd.Process.Pid)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			defer func() { t.Logf("stacks are %q", got) }()
			job.Until(fmt.Sprintf("the stacks %q", want), func() bool {
				view, err := p.Look(func(*View) {})
				if err != nil {
					t.Fatal(err)
				}
				got = nil
				for _, thread := range view.Threads {
					var own []string
					for _, f := range thread.Script {
						if f.File == mpitest.Source(source) {
							own = append(own, fmt.Sprint(f.Function, ":", f.Line))
						}
					}
					got = append(got, strings.Join(own, " "))
				}
				return slices.Equal(got, want)
			})
			worker := p.RunningScripts()[0]
			for name, want := range map[string]string{"name": "größe", "below": "-7", "zero": "0", "_": "2", "huge": "", "self": "", "absent": ""} {
				if value, ok := p.ScriptLocal(&worker, 0, name, p.Memory()); ok != (want != "") || (ok && value != want) {
					t.Errorf("%s is %q (%v), want %q", name, value, ok, want)
				}
			}
		})
	}
}
