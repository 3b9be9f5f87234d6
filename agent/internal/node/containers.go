package node

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/snapshot"
)

// This file is for nodes that are containers of one machine, whose processes pdbg sees all at
// once. A network namespace is such a node if one of the job's daemons is in it.

// within runs f on a thread that sees a process's network or host name, by the namespace's name in /proc.
// That needs root unless it is pdbg's own, and otherwise f is not run.
func within(pid int, namespace string, f func()) {
	path := procfs.Path(pid, "ns/"+namespace)
	theirs, _ := os.Readlink(path)
	if own, _ := os.Readlink(procfs.Path(os.Getpid(), "ns/"+namespace)); theirs == own {
		f()
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	ptrace.OnOwnThread(func() {
		if unix.Setns(int(file.Fd()), 0) == nil {
			f()
		}
	})
}

// hostOf returns a daemon's own name for its node if it has a network of its own, and otherwise "".
func hostOf(d snapshot.Daemon) (host string) {
	if network := procfs.NetworkOf(d.PID); network != "" && network != procfs.NetworkOf(os.Getpid()) {
		within(d.PID, "uts", func() { host, _ = os.Hostname() }) // else it is unknown
	}
	return host
}

// withContainersNamed gives ranks and daemons the names of their own nodes, if the job has some here and some in containers.
func withContainersNamed(job find.Job) find.Job {
	names, inContainers := map[string]string{}, 0
	daemons := slices.Clone(job.Daemons)
	for i, d := range daemons {
		if host := hostOf(d); host != "" {
			names[procfs.NetworkOf(d.PID)], daemons[i].Host = host, host
			inContainers++
		}
	}
	if inContainers == 0 || (inContainers == len(daemons) && len(names) == 1) {
		return job
	}
	job.Daemons, job.Ranks = daemons, slices.Clone(job.Ranks)
	for i, r := range job.Ranks {
		if host := names[procfs.NetworkOf(r.PID)]; r.Local && host != "" {
			job.Ranks[i].Host = host
		}
	}
	return job
}

// startingDaemons is find.StartingDaemons with the names of their own nodes.
func startingDaemons(id string) []snapshot.Daemon {
	daemons := find.StartingDaemons(id)
	for i, d := range daemons {
		if host := hostOf(d); host != "" {
			daemons[i].Host = host
		}
	}
	return daemons
}

// hasAnotherLauncher reports whether a search has found the job again, but by a container's daemon.
func (j *job) hasAnotherLauncher(found find.Job) bool {
	return j.found.ID == found.ID && j.found.Launcher != 0 && found.Launcher != 0 &&
		(isBelow(found.Launcher, j.found.Launcher) || isBelow(j.found.Launcher, found.Launcher))
}

func isBelow(pid, ancestor int) bool {
	for pid > 1 && pid != ancestor {
		stat, _ := procfs.ReadStat(procfs.Path(pid, "stat")) // one that has gone has no parent
		pid = stat.Parent
	}
	return pid == ancestor
}
