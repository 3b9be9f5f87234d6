package capture

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds the limits that a rank has reached. One counts if the rank uses all that it
// allows, or if a call was refused with its error and no other limit explains that.

// symptoms are what a rank has been seen to run into.
type symptoms struct {
	// failed is set unless the rank only stands still.
	failed bool
	errors []unix.Errno
	signal unix.Signal
	// mappedFile is one whose page could not be had.
	mappedFile string
	// sharedWanted is the room in /dev/shm that a call which has failed may have needed.
	sharedWanted uint64
}

func (s symptoms) met(errno unix.Errno) bool { return slices.Contains(s.errors, errno) }

// usage is what /proc says of a rank's resources.
type usage struct {
	symptoms
	rank   *Rank
	id     int
	status procfs.Fields
	ulimit procfs.Limits
	fds    []int
}

func (r *Rank) limits(s symptoms) []snapshot.Limit {
	id := r.Process.ProcID()
	u := usage{symptoms: s, rank: r, id: id, status: procfs.ReadFields(procfs.Path(id, "status")), ulimit: procfs.ReadLimits(id)}
	u.fds, _ = procfs.IDs(procfs.Path(id, "fd")) // a process that has gone has none
	return slices.Concat(u.signalled(), u.openFiles(), u.memory(), u.cgroupMemory(), u.tasks(), u.space())
}

// nearly reports whether all but a twentieth of a limit is used.
func nearly(used, limit uint64) bool { return limit > 0 && used >= limit-limit/20 }

// mostly reports whether three quarters of a limit are used. Some may have been given back since a call was refused.
func mostly(used, limit uint64) bool { return limit > 0 && used >= limit-limit/4 }

func (u *usage) bytes(name string) uint64 { return u.status.Number(name) << 10 }

// signalled returns the limits that have a signal of their own.
func (u *usage) signalled() []snapshot.Limit {
	if most := u.ulimit.Of(procfs.FileSize); most > 0 && (u.signal == unix.SIGXFSZ || u.met(unix.EFBIG)) {
		return []snapshot.Limit{{Kind: snapshot.ReasonFileSize, Max: most, Refused: true}}
	}
	if most := u.ulimit.Of(procfs.CPUTime); most > 0 && u.signal != 0 {
		// At the hard limit, which `ulimit -t` sets too, the signal is SIGKILL.
		stat, _ := procfs.ReadStat(procfs.Path(u.rank.Process.PID, "stat"))
		if u.signal == unix.SIGXCPU || (u.signal == unix.SIGKILL && nearly(uint64(stat.Ticks), 100*most)) {
			return []snapshot.Limit{{Kind: snapshot.ReasonCPUTime, Max: most, Refused: true}}
		}
	}
	return nil
}

func (u *usage) openFiles() []snapshot.Limit {
	const closedSince = 2 // as by a call that needs several, and fails
	l := snapshot.Limit{Kind: snapshot.ReasonOpenFiles, Max: u.ulimit.Of(procfs.OpenFileIDs), Refused: u.met(unix.EMFILE)}
	l.Used = min(uint64(len(u.fds)), l.Max) // it may have inherited some with higher numbers
	if reached := l.Used+closedSince >= l.Max || (l.Refused && mostly(l.Used, l.Max)); l.Max == 0 || !reached {
		return nil
	}
	counts := map[string]int{}
	for _, f := range procfs.OpenFiles(u.id) {
		sorts := []string{f.Link, filepath.Dir(f.Link) + "/"}
		if !strings.HasPrefix(f.Link, "/") {
			sort, _, _ := strings.Cut(f.Link, ":[")
			sorts = []string{sort}
		}
		for _, sort := range sorts {
			counts[sort]++
			// A file is named rather than its folder, if it alone is most of what is open.
			if n := counts[sort]; 2*n > len(u.fds) && len(sort) >= len(l.File) {
				l.File, l.Count = sort, n
			}
		}
	}
	return []snapshot.Limit{l}
}

// memory returns the limits at which an allocation fails. One large request may fail with most of a limit unused.
func (u *usage) memory() (reached []snapshot.Limit) {
	refused := u.met(unix.ENOMEM)
	all := []snapshot.Limit{
		{Kind: snapshot.ReasonAddressSpace, Max: u.ulimit.Of(procfs.AddressSpace), Used: u.bytes("VmSize:"), Refused: refused},
		{Kind: snapshot.ReasonDataSize, Max: u.ulimit.Of(procfs.DataSize), Used: u.bytes("VmData:"), Refused: refused},
	}
	if locked := u.bytes("VmLck:") + u.bytes("VmPin:"); !procfs.HasCapability(u.status, unix.CAP_IPC_LOCK) && (locked > 0 || (refused && u.locksMemory())) {
		all = append(all, snapshot.Limit{Kind: snapshot.ReasonLockedMemory, Max: u.ulimit.Of(procfs.LockedMemory), Used: locked, Refused: refused})
	}
	if refused {
		maps, _ := procfs.Read(procfs.Path(u.id, "maps"), 64<<10)
		l := snapshot.Limit{Kind: snapshot.ReasonMappings, Max: procfs.ReadNumber("/proc/sys/vm/max_map_count"), Used: uint64(bytes.Count(maps, []byte("\n"))), Refused: true}
		if nearly(l.Used, l.Max) {
			return []snapshot.Limit{l}
		}
	}
	all = slices.DeleteFunc(all, func(l snapshot.Limit) bool { return l.Max == 0 })
	for _, l := range all {
		if nearly(l.Used, l.Max) {
			reached = append(reached, l)
		}
	}
	if reached == nil && refused {
		return all
	}
	return reached
}

// locksMemory reports whether the rank has a network card that pins memory, or a program that locks it.
func (u *usage) locksMemory() bool {
	p := u.rank.Process
	if slices.ContainsFunc(p.Devices(), networkCard.MatchString) {
		return true
	}
	for _, m := range p.Modules() {
		if m.Path() == p.Exe && m.ImportsMatching([]string{"mlock"}) != "" {
			return true
		}
	}
	return false
}

func (u *usage) cgroupMemory() []snapshot.Limit {
	if c := u.rank.history.cgroup; c != nil && c.Limit > 0 {
		if used := c.Memory(); nearly(used, c.Limit) {
			return []snapshot.Limit{{Kind: snapshot.ReasonMemory, Max: c.Limit, Used: used}}
		}
	}
	return nil
}

// tasks returns the limits on threads and processes. The threads of a rank that is dying have
// gone by now, and their stacks are counted in their place.
func (u *usage) tasks() (reached []snapshot.Limit) {
	var gone uint64
	if u.failed {
		stacks := uint64(len(u.rank.Process.ThreadStacks()))
		gone = stacks + 1 - min(stacks+1, u.status.Number("Threads:"))
	}
	if c := u.rank.history.membership.Cgroup(procfs.TaskController); c.Limit > 0 {
		if used := c.Tasks() + gone; c.Refusals() > 0 && mostly(used, c.Limit) {
			reached = append(reached, snapshot.Limit{Kind: snapshot.ReasonTasks, Max: c.Limit, Used: min(used, c.Limit), Refused: u.met(unix.EAGAIN)})
		}
	}
	most, user := u.ulimit.Of(procfs.Processes), u.status.Number("Uid:")
	if user == 0 || procfs.HasCapability(u.status, unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE) || !mostly(procfs.AllTasks()+gone, most) {
		return reached
	}
	if used := procfs.TasksOfUser(user) + gone; nearly(used+1, most) || (u.met(unix.EAGAIN) && mostly(used, most)) {
		reached = append(reached, snapshot.Limit{Kind: snapshot.ReasonProcesses, Max: most, Used: min(used, most), Refused: u.met(unix.EAGAIN)})
	}
	return reached
}
