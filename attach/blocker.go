package attach

import (
	"bytes"
	"io"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// Blocker says what one of a view's threads sleeps on, or returns nil if that is
// unknown or only the clock. Call it soon after the look.
func (p *Process) Blocker(v *View, t *Thread) *snapshot.Blocker {
	if p.core != nil || (t.State != snapshot.StateSleeping && t.State != snapshot.StateIO) {
		return nil
	}
	b := p.blocker(v, t)
	if b != nil && b.PID != 0 {
		b.Command = procfs.Command(b.PID)
	}
	return b
}

func (p *Process) blocker(v *View, t *Thread) *snapshot.Blocker {
	const setLockAndWait, setOwnLockAndWait, waitForPID = 7, 38, 1
	args := t.arguments
	switch t.Syscall {
	case "futex":
		return futexBlocker(v, t)
	case "read", "readv", "pread", "preadv", "recvfrom", "recvmsg", "recvmmsg", "accept", "accept4", "connect":
		return p.fileBlocker(args[0], false)
	case "write", "writev", "pwrite", "pwritev", "sendto", "sendmsg", "sendfile", "fsync", "fdatasync":
		return p.fileBlocker(args[0], true)
	case "open":
		return openBlocker(v.Memory, args[0], args[1])
	case "openat":
		return openBlocker(v.Memory, args[1], args[2])
	case "flock":
		return p.lockBlocker(args[0])
	case "fcntl":
		if args[1] == setLockAndWait || args[1] == setOwnLockAndWait {
			return p.lockBlocker(args[0])
		}
	case "wait4":
		return p.childBlocker(int(int32(args[0])))
	case "waitid":
		if args[0] != waitForPID {
			args[1] = 0
		}
		return p.childBlocker(int(int32(args[1])))
	case "poll":
		return p.pollBlocker(v.Memory, args, int32(args[2]) >= 0)
	case "ppoll":
		return p.pollBlocker(v.Memory, args, args[2] != 0)
	case "select", "pselect6":
		return p.selectBlocker(v.Memory, args)
	case "epoll_wait", "epoll_pwait":
		return &snapshot.Blocker{Kind: snapshot.BlockerEvents, Timed: int32(args[3]) >= 0}
	case "pause", "sigsuspend":
		return &snapshot.Blocker{Kind: snapshot.BlockerSignal}
	}
	return nil
}

func (p *Process) fdPath(fd uint64) string {
	return procfs.Path(p.PID, "fd/"+strconv.FormatUint(uint64(uint32(fd)), 10))
}

var streamNames = map[uint64]string{1: "standard output", 2: "standard error"}

func (p *Process) fileBlocker(fd uint64, writing bool) *snapshot.Blocker {
	link, err := os.Readlink(p.fdPath(fd))
	if err != nil {
		return nil
	}
	b := &snapshot.Blocker{Kind: snapshot.BlockerFile, Name: link, Writing: writing}
	switch inode := procfs.SocketInode(link); {
	case fd == 0 && !writing:
		b.Kind, b.Name = snapshot.BlockerInput, ""
	case inode != 0:
		b.Kind = snapshot.BlockerSocket
		b.Name, b.PID = p.otherEnd(inode)
	case strings.HasPrefix(link, "pipe:"):
		b.Kind, b.Name, b.PID = snapshot.BlockerPipe, "", p.newestOther(procfs.Openers(link, !writing))
	case strings.HasPrefix(link, "anon_inode:"): // such as a timer, which may be set
		b.Kind, b.Name, b.Timed = snapshot.BlockerEvents, "", strings.Contains(link, "timerfd")
	default:
		if st, ok := procfs.StatCached(p.fdPath(fd)); ok && st.Mode&syscall.S_IFMT == syscall.S_IFIFO {
			b.Kind, b.PID = snapshot.BlockerPipe, p.newestOther(procfs.Openers(link, !writing))
		}
	}
	if b.Name == "" {
		b.Name = streamNames[fd]
	}
	return b
}

// newestOther returns the newest of the processes but this one, or 0.
func (p *Process) newestOther(pids []int) int {
	for _, pid := range slices.Backward(pids) {
		if pid != p.PID {
			return pid
		}
	}
	return 0
}

// otherEnd returns the address that a TCP socket is connected to or listens on, and
// the process at that end if it is on this machine.
func (p *Process) otherEnd(inode uint64) (address string, pid int) {
	sockets := procfs.TCP(p.PID)
	own, ok := sockets[inode]
	switch {
	case !ok:
		return "", 0
	case own.Remote.Port() == 0:
		return "port " + strconv.Itoa(int(own.Local.Port())), 0
	}
	for other, s := range sockets {
		if s.Local == own.Remote && s.Remote == own.Local {
			pid = p.newestOther(procfs.Openers("socket:["+strconv.FormatUint(other, 10)+"]", true))
		}
	}
	return own.Remote.String(), pid
}

func openBlocker(mem io.ReaderAt, path, flags uint64) *snapshot.Blocker {
	name := make([]byte, 512)
	n, _ := mem.ReadAt(name, int64(path)) // the name may end just before a page that is not mapped
	name, _, _ = bytes.Cut(name[:n], []byte{0})
	return &snapshot.Blocker{Kind: snapshot.BlockerFile, Name: string(name), Writing: flags&unix.O_ACCMODE == unix.O_WRONLY}
}

func (p *Process) lockBlocker(fd uint64) *snapshot.Blocker {
	b := &snapshot.Blocker{Kind: snapshot.BlockerFileLock}
	b.Name, _ = os.Readlink(p.fdPath(fd))
	if st, ok := procfs.StatCached(p.fdPath(fd)); ok {
		b.PID = procfs.LockHolder(p.PID, st.Ino)
	}
	return b
}

// childBlocker names the child only if it is one that pdbg sees under the same number,
// or the only one: in a container the numbers differ.
func (p *Process) childBlocker(pid int) *snapshot.Blocker {
	b := &snapshot.Blocker{Kind: snapshot.BlockerChild}
	if children := procfs.Children(p.PID); slices.Contains(children, pid) {
		b.PID = pid
	} else if len(children) == 1 {
		b.PID = children[0]
	}
	return b
}

func (p *Process) pollBlocker(mem io.ReaderAt, args [6]uint64, timed bool) *snapshot.Blocker {
	var fds []uint64
	entry, err := readWord(mem, args[0]) // the file, the events wanted, and those that came
	if args[1] == 1 && err == nil {
		fds = append(fds, uint64(uint32(entry)))
	}
	return p.eventBlocker(args[1] > 0, fds, entry>>32&unix.POLLIN == 0, timed)
}

func (p *Process) selectBlocker(mem io.ReaderAt, args [6]uint64) *snapshot.Blocker {
	const mostFiles = 1024
	var fds []uint64
	for first := uint64(0); first < min(uint64(uint32(args[0])), mostFiles) && args[1] != 0; first += 64 {
		for set, _ := readWord(mem, args[1]+first/8); set != 0; set &= set - 1 {
			fds = append(fds, first+uint64(bits.TrailingZeros64(set)))
		}
	}
	return p.eventBlocker(uint32(args[0]) > 0, fds, false, args[4] != 0)
}

// eventBlocker is for a wait on some files, of which fds are known. With none it is a sleep.
func (p *Process) eventBlocker(hasFiles bool, fds []uint64, writing, timed bool) *snapshot.Blocker {
	switch {
	case !hasFiles && timed:
		return nil
	case !hasFiles:
		return &snapshot.Blocker{Kind: snapshot.BlockerSignal}
	case len(fds) == 1:
		if b := p.fileBlocker(fds[0], writing); b != nil {
			b.Timed = b.Timed || timed
			return b
		}
	}
	return &snapshot.Blocker{Kind: snapshot.BlockerEvents, Timed: timed}
}

// SleepLeft returns the most that is left of a thread's sleep, or 0 if it does not
// sleep for a set time.
func (t *Thread) SleepLeft(mem io.ReaderAt) time.Duration {
	read := func(addr uint64, unit time.Duration) time.Duration {
		const longest = 1 << 30 // seconds
		seconds, _ := readWord(mem, addr)
		fraction, _ := readWord(mem, addr+8)
		return time.Duration(min(seconds, longest))*time.Second + min(time.Duration(uint32(fraction))*unit, time.Second)
	}
	var left time.Duration
	switch args := t.arguments; {
	case t.Syscall == "nanosleep":
		left = read(args[0], time.Nanosecond)
	case t.Syscall == "clock_nanosleep":
		left = read(args[2], time.Nanosecond)
		if now := (unix.Timespec{}); args[1]&unix.TIMER_ABSTIME != 0 && unix.ClockGettime(int32(args[0]), &now) == nil {
			left -= time.Duration(now.Nano())
		}
	case t.Syscall == "select" && uint32(args[0]) == 0 && args[4] != 0:
		left = read(args[4], time.Microsecond)
	case t.Syscall == "pselect6" && uint32(args[0]) == 0 && args[4] != 0:
		left = read(args[4], time.Nanosecond)
	case t.Syscall == "poll" && args[1] == 0 && int32(args[2]) >= 0:
		left = time.Duration(int32(args[2])) * time.Millisecond
	case t.Syscall == "" && t.isIn("clock_nanosleep", "__clock_nanosleep"): // it has just woken
	default:
		return 0
	}
	return max(left, time.Millisecond)
}
