package scripts

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyPromisedNamesBreakTheAPI(t *testing.T) {
	for change, breaks := range map[string]bool{
		"- ./agent.Open: changed from func() to func(int)":     true,
		"- ./agent.(*Session).DiagnoseFor: removed":            true,
		"- ./agent.Options.KeepClasses: removed":               true,
		"- ./diagnose.Replay: removed":                         true,
		"- ./snapshot.Rank.PID: changed from int to int32":     true,
		"- ./snapshot.(*Job).Expand: removed":                  true,
		"- ./snapshot.Deadlock: value changed from 1 to 2":     true,
		"- package github.com/pdbg/pdbg/diagnose: removed":     true,
		"- a change that is worded in some new way":            true,
		"- ./agent.(*Session).Pulse: removed":                  false,
		"- ./agent.OpenAll: removed":                           false,
		"- ./diagnose.Apply: changed from func() to func(int)": false,
		"- ./snapshot.LoadInto: removed":                       false,
		"- ./snapshot.Job.Classes: removed":                    false,
		"- ./msgq.State.MPI: removed":                          false,
		"- package github.com/pdbg/pdbg/msgq: removed":         false,
	} {
		cmd := exec.Command("./promised.sh")
		cmd.Stdin = strings.NewReader(change + "\n")
		out, err := cmd.Output()
		if err != nil || (len(out) > 0) != breaks {
			t.Errorf("%q gives %q, %v", change, out, err)
		}
	}
}
