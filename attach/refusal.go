package attach

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// ErrRefused is in the chain of an error about a process that the kernel does
// not let this one inspect.
var ErrRefused = errors.New("ptrace refused")

// Tracer returns the process that traces pid, or 0.
func Tracer(pid int) int {
	thread := int(procfs.ReadFields(procfs.Path(pid, "status")).Number("TracerPid:"))
	if thread == 0 {
		return 0
	}
	return int(procfs.ReadFields(procfs.Path(thread, "status")).Number("Tgid:"))
}

// Readable returns nil if the process's memory can be read, or else the cause
// and the cure.
func (p *Process) Readable() error {
	if p.core != nil {
		return nil
	}
	// Permission is checked before the address is.
	if _, err := p.uncached().ReadAt(make([]byte, 1), 0); err != nil && !errors.Is(err, unix.EFAULT) {
		return explain(p.PID, err)
	}
	return nil
}

// explain turns an error about a process into its cause and cure.
func explain(pid int, err error) error {
	if procfs.Gone(err) || errors.Is(err, ErrGone) {
		return fmt.Errorf("process %d: %w", pid, ErrGone)
	}
	if !errors.Is(err, os.ErrPermission) && !errors.Is(err, unix.ENOSYS) {
		return fmt.Errorf("process %d: %w", pid, err)
	}
	return fmt.Errorf("%w for process %d: %s", ErrRefused, pid, gatherAccess(pid).cause())
}

// access is what the kernel weighs when one process asks to trace another.
type access struct {
	self, owner int
	ownerName   string
	capable     bool // CAP_SYS_PTRACE
	dumpable    bool
	readable    bool // memory can be read, so only the stop was refused
	yama        int
	seccomp     bool
	tracer      int
	tracerName  string
}

// YamaScope returns kernel.yama.ptrace_scope, which is 0 without Yama.
func YamaScope() int {
	data, _ := procfs.Read("/proc/sys/kernel/yama/ptrace_scope", 8)
	scope, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return scope
}

func gatherAccess(pid int) access {
	self, target := procfs.ReadFields("/proc/self/status"), procfs.ReadFields(procfs.Path(pid, "status"))
	a := access{self: os.Geteuid(), owner: int(target.Number("Uid:")), yama: YamaScope(),
		seccomp: self.Number("Seccomp:") != 0, tracer: Tracer(pid)}
	a.ownerName = "user " + strconv.Itoa(a.owner)
	if u, err := user.LookupId(strconv.Itoa(a.owner)); err == nil {
		a.ownerName = u.Username
	}
	if words := self.Words("CapEff:"); len(words) > 0 {
		caps, _ := strconv.ParseUint(words[0], 16, 64)
		a.capable = caps&(1<<unix.CAP_SYS_PTRACE) != 0
	}
	// The files of a process that forbids tracing belong to root.
	var st unix.Stat_t
	a.dumpable = unix.Stat(procfs.Path(pid, "environ"), &st) != nil || int(st.Uid) == a.owner
	_, err := liveMemory(pid).ReadAt(make([]byte, 1), 0)
	a.readable = errors.Is(err, unix.EFAULT)
	if stat, err := procfs.ReadStat(procfs.Path(a.tracer, "stat")); err == nil {
		a.tracerName = stat.Name
	}
	return a
}

func (a access) cause() string {
	const container = "In a container, start it with --cap-add=SYS_PTRACE, or run pdbg outside it"
	switch {
	case a.tracer != 0 && a.readable:
		return fmt.Sprintf("it is already traced by %q (pid %d), and a process can have one tracer. Detach that one and try again", a.tracerName, a.tracer)
	case a.owner != a.self && a.self != 0 && !a.capable:
		return fmt.Sprintf("it belongs to %s. Run pdbg as that user or as root", a.ownerName)
	case a.yama == 3:
		return "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next boot. Have the job write core files and use `pdbg cores`"
	case a.yama == 2 && !a.capable:
		return "kernel.yama.ptrace_scope is 2, so only root may trace. Run pdbg as root, or ask for `sysctl kernel.yama.ptrace_scope=0`"
	case !a.dumpable && !a.capable:
		return "it is set-uid, has file capabilities or has made itself undumpable. Run pdbg as root"
	case a.yama == 1 && !a.capable:
		return "kernel.yama.ptrace_scope is 1, so a process may trace only its descendants. On one machine, start the job with `pdbg run -- mpirun …`. " +
			"Ranks under srun, in an allocation or on other nodes descend from a daemon: ask for `sysctl kernel.yama.ptrace_scope=0` there"
	case a.self == 0 && !a.capable:
		return "pdbg runs as root without CAP_SYS_PTRACE. " + container
	case a.seccomp:
		return "a seccomp filter forbids it. " + container
	}
	return "a security policy such as SELinux or AppArmor forbids it, or it runs in another user namespace. See the system's audit log, or run pdbg as root"
}

// AnyTracer returns the process that traces some thread of pid, or 0.
func AnyTracer(pid int) int {
	threads, _ := procfs.IDs(procfs.Path(pid, "task")) // a process that has gone has none
	for _, thread := range threads {
		if tracer := Tracer(thread); tracer != 0 {
			return tracer
		}
	}
	return 0
}
