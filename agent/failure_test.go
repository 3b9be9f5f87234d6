package agent

import (
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

type exitedLauncher struct {
	code   int
	signal syscall.Signal
}

func (exitedLauncher) PID() int                        { return 42 }
func (exitedLauncher) Name() string                    { return "mpirun" }
func (exitedLauncher) EndsWithin(time.Duration) bool   { return true }
func (l exitedLauncher) Status() (int, syscall.Signal) { return l.code, l.signal }

func TestChooseFailures(t *testing.T) {
	now, killed := time.Now(), exitedLauncher{137, syscall.SIGKILL}
	earlyExit := []snapshot.Rank{{Exit: &snapshot.Exit{Code: 3, Time: now.Add(-time.Second)}}}
	unseenEnd := []snapshot.Rank{{State: snapshot.StateExited}}
	killedRanks := []snapshot.Rank{{State: snapshot.StateExited, Exit: &snapshot.Exit{Code: 137, Signal: "SIGKILL"}}}
	for _, c := range []struct {
		name     string
		seen     snapshot.Kind
		sender   string
		ranks    []snapshot.Rank
		launcher Launcher
		want     snapshot.Kind
		code     int
	}{
		{name: "nothing went wrong", launcher: exitedLauncher{code: 7}},
		{name: "the launcher was killed", launcher: killed, want: snapshot.LauncherLost},
		{name: "a crash comes before the launcher's death", seen: snapshot.Crash, launcher: killed, want: snapshot.Crash},
		{name: "a kill from outside", seen: snapshot.Killed, want: snapshot.Killed},
		{name: "a kill that answers an early exit", seen: snapshot.Killed, ranks: earlyExit},
		{name: "the launcher's answer to an unseen end", seen: snapshot.Killed, sender: "mpirun (pid 42)", ranks: unseenEnd},
		{name: "another's kill after an unseen end", seen: snapshot.Killed, sender: "bash (pid 7)", ranks: unseenEnd, want: snapshot.Killed},
		{name: "a crash after an early exit", seen: snapshot.Crash, ranks: earlyExit, want: snapshot.Crash},
		{name: "an abort gets the launcher's code", seen: snapshot.Abort, launcher: exitedLauncher{code: 42}, want: snapshot.Abort, code: 42},
		{name: "but not a killed launcher's", seen: snapshot.Abort, launcher: killed, want: snapshot.Abort},
		{name: "a launcher that kills its ranks and exits has obeyed an abort", seen: snapshot.LauncherLost, ranks: killedRanks,
			launcher: exitedLauncher{code: 42}, want: snapshot.Abort, code: 42},
		{name: "one that was killed itself is lost", seen: snapshot.LauncherLost, ranks: killedRanks, launcher: killed, want: snapshot.LauncherLost},
		{name: "the launcher's status tells of a crash", launcher: exitedLauncher{code: 139}, want: snapshot.Crash},
		{name: "unless a rank has exited with it", ranks: []snapshot.Rank{{Exit: &snapshot.Exit{Code: 139}}}, launcher: exitedLauncher{code: 139}},
	} {
		snap := &snapshot.Snapshot{Jobs: []snapshot.Job{{Ranks: c.ranks, Daemons: []snapshot.Daemon{{PID: 42}}}}}
		if c.seen != "" {
			snap.Jobs[0].Failure = &snapshot.Failure{Kind: c.seen, Sender: c.sender, Time: now}
		}
		chooseFailures(snap, c.launcher)
		var kind snapshot.Kind
		code, got := 0, snap.Jobs[0].Failure
		if got != nil {
			kind = got.Kind
		}
		if got != nil && got.Code != nil {
			code = *got.Code
		}
		if kind != c.want || code != c.code {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}
