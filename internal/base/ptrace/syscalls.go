package ptrace

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// StopEffect is what a stop does to a system call that a thread sleeps in.
type StopEffect int

// The effects.
const (
	// Unsure calls may return early with a part of their work done.
	Unsure StopEffect = iota
	// Resumes: the kernel goes on with the call, and its time-out, afterwards.
	Resumes
	// Fails: the call returns EINTR, at least on a socket with a time-out.
	Fails
)

// Syscall describes a system call.
type Syscall struct {
	Name   string
	OnStop StopEffect
}

var syscalls = map[int]Syscall{
	unix.SYS_FUTEX:           {"futex", Resumes},
	unix.SYS_NANOSLEEP:       {"nanosleep", Resumes},
	unix.SYS_CLOCK_NANOSLEEP: {"clock_nanosleep", Resumes},
	unix.SYS_RESTART_SYSCALL: {"restart_syscall", Resumes},
	unix.SYS_PPOLL:           {"ppoll", Resumes},
	unix.SYS_PSELECT6:        {"pselect6", Resumes},
	unix.SYS_WAIT4:           {"wait4", Resumes},
	unix.SYS_WAITID:          {"waitid", Resumes},
	unix.SYS_RT_SIGSUSPEND:   {"sigsuspend", Resumes},
	unix.SYS_SCHED_YIELD:     {"sched_yield", Resumes},
	unix.SYS_EPOLL_PWAIT:     {"epoll_pwait", Fails},
	unix.SYS_EPOLL_PWAIT2:    {"epoll_pwait2", Fails},
	unix.SYS_RT_SIGTIMEDWAIT: {"sigtimedwait", Fails},
	unix.SYS_SEMOP:           {"semop", Fails},
	unix.SYS_SEMTIMEDOP:      {"semtimedop", Fails},
	unix.SYS_IO_GETEVENTS:    {"io_getevents", Fails},
	unix.SYS_ACCEPT:          {"accept", Fails},
	unix.SYS_ACCEPT4:         {"accept4", Fails},
	unix.SYS_READ:            {"read", Fails},
	unix.SYS_READV:           {"readv", Fails},
	unix.SYS_RECVFROM:        {"recvfrom", Fails},
	unix.SYS_RECVMSG:         {"recvmsg", Fails},
	unix.SYS_RECVMMSG:        {"recvmmsg", Fails},
	unix.SYS_WRITE:           {"write", Fails},
	unix.SYS_WRITEV:          {"writev", Fails},
	unix.SYS_SENDTO:          {"sendto", Fails},
	unix.SYS_SENDMSG:         {"sendmsg", Fails},
	unix.SYS_SENDFILE:        {"sendfile", Unsure},
	unix.SYS_CONNECT:         {"connect", Unsure},
	unix.SYS_PREAD64:         {"pread", Unsure},
	unix.SYS_PWRITE64:        {"pwrite", Unsure},
	unix.SYS_PREADV:          {"preadv", Unsure},
	unix.SYS_PWRITEV:         {"pwritev", Unsure},
	unix.SYS_OPENAT:          {"openat", Unsure},
	unix.SYS_FSYNC:           {"fsync", Unsure},
	unix.SYS_FDATASYNC:       {"fdatasync", Unsure},
	unix.SYS_FLOCK:           {"flock", Unsure},
	unix.SYS_FCNTL:           {"fcntl", Unsure},
	unix.SYS_EXIT_GROUP:      {"exit_group", Unsure},
	unix.SYS_IOCTL:           {"ioctl", Unsure},
}

// SyscallByNumber has no name for a negative number, which stands for no call.
func SyscallByNumber(number int) Syscall {
	if info, ok := syscalls[number]; ok {
		return info
	}
	if info, ok := archSyscalls[number]; ok || number < 0 {
		return info
	}
	return Syscall{Name: "syscall " + strconv.Itoa(number)}
}

// RestartInterrupted has the kernel restart a system call that failed with EINTR only because
// the thread is traced: at Interrupt, or at a signal that it ignores. The call's time-out starts
// anew. A stop by job control would have interrupted it anyway. On arm64 this does nothing.
func RestartInterrupted(tid int, why Stop) {
	if !why.JobControl() {
		restartSyscall(tid)
	}
}
