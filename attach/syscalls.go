package attach

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// stopEffect is what a stop does to a system call that a thread sleeps in.
type stopEffect int

const (
	// unsure calls may return early with a part of their work done.
	unsure stopEffect = iota
	// resumes: the kernel goes on with the call, and its time-out, afterwards.
	resumes
	// fails: the call returns EINTR, at least on a socket with a time-out.
	fails
)

type syscallInfo struct {
	name   string
	onStop stopEffect
}

var syscalls = map[int]syscallInfo{
	unix.SYS_FUTEX:           {"futex", resumes},
	unix.SYS_NANOSLEEP:       {"nanosleep", resumes},
	unix.SYS_CLOCK_NANOSLEEP: {"clock_nanosleep", resumes},
	unix.SYS_RESTART_SYSCALL: {"restart_syscall", resumes},
	unix.SYS_PPOLL:           {"ppoll", resumes},
	unix.SYS_PSELECT6:        {"pselect6", resumes},
	unix.SYS_WAIT4:           {"wait4", resumes},
	unix.SYS_WAITID:          {"waitid", resumes},
	unix.SYS_RT_SIGSUSPEND:   {"sigsuspend", resumes},
	unix.SYS_SCHED_YIELD:     {"sched_yield", resumes},
	unix.SYS_EPOLL_PWAIT:     {"epoll_pwait", fails},
	unix.SYS_EPOLL_PWAIT2:    {"epoll_pwait2", fails},
	unix.SYS_RT_SIGTIMEDWAIT: {"sigtimedwait", fails},
	unix.SYS_SEMOP:           {"semop", fails},
	unix.SYS_SEMTIMEDOP:      {"semtimedop", fails},
	unix.SYS_IO_GETEVENTS:    {"io_getevents", fails},
	unix.SYS_ACCEPT:          {"accept", fails},
	unix.SYS_ACCEPT4:         {"accept4", fails},
	unix.SYS_READ:            {"read", fails},
	unix.SYS_READV:           {"readv", fails},
	unix.SYS_RECVFROM:        {"recvfrom", fails},
	unix.SYS_RECVMSG:         {"recvmsg", fails},
	unix.SYS_RECVMMSG:        {"recvmmsg", fails},
	unix.SYS_WRITE:           {"write", fails},
	unix.SYS_WRITEV:          {"writev", fails},
	unix.SYS_SENDTO:          {"sendto", fails},
	unix.SYS_SENDMSG:         {"sendmsg", fails},
	unix.SYS_SENDFILE:        {"sendfile", unsure},
	unix.SYS_CONNECT:         {"connect", unsure},
	unix.SYS_PREAD64:         {"pread", unsure},
	unix.SYS_PWRITE64:        {"pwrite", unsure},
	unix.SYS_PREADV:          {"preadv", unsure},
	unix.SYS_PWRITEV:         {"pwritev", unsure},
	unix.SYS_OPENAT:          {"openat", unsure},
	unix.SYS_FSYNC:           {"fsync", unsure},
	unix.SYS_FDATASYNC:       {"fdatasync", unsure},
	unix.SYS_FLOCK:           {"flock", unsure},
	unix.SYS_FCNTL:           {"fcntl", unsure},
	unix.SYS_EXIT_GROUP:      {"exit_group", unsure},
	unix.SYS_IOCTL:           {"ioctl", unsure},
}

func syscallByNumber(number int) syscallInfo {
	if info, ok := syscalls[number]; ok {
		return info
	}
	if info, ok := archSyscalls[number]; ok || number < 0 {
		return info
	}
	return syscallInfo{name: "syscall " + strconv.Itoa(number)}
}

// nameRestartedCall gives a call that an earlier stop has interrupted its own name
// again. The kernel goes on with just these three as restart_syscall.
func (t *Thread) nameRestartedCall() {
	switch {
	case t.Syscall != "restart_syscall":
	case t.isIn("poll", "__poll"):
		t.Syscall = "poll"
	case t.isIn("clock_nanosleep", "__clock_nanosleep"):
		t.Syscall = "clock_nanosleep"
	case t.isIn("pthread_cond_timedwait", "pthread_cond_clockwait", "sem_timedwait", "sem_clockwait"):
		t.Syscall = "futex"
	}
}

// isIn reports whether one of the innermost frames, which are the C library's in a
// thread that sleeps, is one of the functions.
func (t *Thread) isIn(functions ...string) bool { return t.frameOf(functions...) >= 0 }

func (t *Thread) frameOf(functions ...string) int {
	const deepest = 6
	return slices.IndexFunc(t.Frames[:min(len(t.Frames), deepest)], func(f Frame) bool { return slices.Contains(functions, f.Symbol()) })
}
