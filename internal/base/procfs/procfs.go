// Package procfs reads the few files of /proc that a look needs, with one
// open and few reads each: a look reads thousands of them.
package procfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/snapshot"
)

// Path returns the path of one of a process's files.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// ThreadPath returns the path of one of a thread's files.
func ThreadPath(pid, tid int, name string) string {
	return Path(pid, "task/"+strconv.Itoa(tid)+"/"+name)
}

// Read returns a file's contents; size is a guess of its length.
func Read(path string, size int) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	data := make([]byte, 0, size)
	for {
		data = slices.Grow(data, 1)
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, &os.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return data, nil
		default:
			data = data[:len(data)+n]
		}
	}
}

// Gone reports whether err says that a process no longer exists.
func Gone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) }

// Stat is the part of a process's or thread's stat file that pdbg uses.
type Stat struct {
	Name    string
	Code    byte // the kernel's letter for the state
	Parent  int
	Threads int
	// Kernel is set for a kernel thread; Exiting, once it has begun to exit.
	Kernel, Exiting bool
	// Forked is set from its fork until it calls exec.
	Forked bool
	// Reaped is set once it has waited for a child that exited.
	Reaped bool
	// Started tells a process from a later one with the same id.
	Started uint64
	// Ticks is processor time in hundredths of a second, and KernelTicks the kernel's part of that.
	Ticks, KernelTicks int64
	// Size is that of its address space, and Faults counts its page faults.
	Size, Faults int64
	// Stack is where its main thread's stack starts. A forked process has its parent's.
	Stack int64
	// Status is how a process ended that its parent has not yet waited for.
	Status unix.WaitStatus
}

// ReadStat reads a stat file.
func ReadStat(path string) (Stat, error) {
	data, err := Read(path, 512)
	if err != nil {
		return Stat{}, err
	}
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	fields := strings.Fields(string(data[end+1:]))
	if open < 0 || end < open || len(fields) < 50 {
		return Stat{}, fmt.Errorf("%s is not in the kernel's format", path)
	}
	const pfExiting, pfForkNoExec, pfKThread = 0x4, 0x40, 0x200000
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(fields[i], 10, 64)
		return n
	}
	return Stat{Name: string(data[open+1 : end]), Code: fields[0][0], Parent: int(number(1)),
		Kernel: number(6)&pfKThread != 0, Exiting: number(6)&pfExiting != 0, Forked: number(6)&pfForkNoExec != 0, Reaped: number(8) > 0,
		Ticks: number(11) + number(12), KernelTicks: number(12), Threads: int(number(17)), Started: uint64(number(19)),
		Size: number(20), Faults: number(7) + number(9), Stack: number(25), Status: unix.WaitStatus(number(49))}, nil
}

// State translates the kernel's letter.
func (s Stat) State() snapshot.State {
	switch s.Code {
	case 'R':
		return snapshot.StateRunning
	case 'D':
		return snapshot.StateIO
	case 'T', 't':
		return snapshot.StateStopped
	case 'Z', 'X':
		return snapshot.StateExited
	}
	return snapshot.StateSleeping
}

// IDs lists the numbered entries of a folder in rising order: the processes
// in /proc, or the threads in a task folder.
func IDs(dir string) ([]int, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	defer unix.Close(fd)
	ids, err := idsIn(fd)
	if err != nil {
		return nil, &os.PathError{Op: "list", Path: dir, Err: err}
	}
	return ids, nil
}

func idsIn(fd int) ([]int, error) {
	var names []string
	for buf := make([]byte, 4096); ; {
		n, err := unix.ReadDirent(fd, buf)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	var ids []int
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// Fields is a file of lines that each hold a name and a value, like status.
type Fields string

// ReadFields reads such a file; it is empty if that fails.
func ReadFields(path string) Fields {
	data, _ := Read(path, 2048)
	return Fields("\n" + string(data))
}

// Words returns the words after a name, which includes any colon.
func (f Fields) Words(name string) []string {
	for rest, found := string(f), true; found; {
		_, rest, found = strings.Cut(rest, "\n"+name)
		if found && rest != "" && (rest[0] == ' ' || rest[0] == '\t') {
			line, _, _ := strings.Cut(rest, "\n")
			return strings.Fields(line)
		}
	}
	return nil
}

// Number returns the first number after a name, or 0.
func (f Fields) Number(name string) uint64 {
	words := f.Words(name)
	if len(words) == 0 {
		return 0
	}
	n, _ := strconv.ParseUint(words[0], 10, 64)
	return n
}

// Environ is the environment that a process started with.
type Environ string

// ReadEnviron reads a process's environment.
func ReadEnviron(pid int) (Environ, error) {
	data, err := Read(Path(pid, "environ"), 16<<10)
	return NewEnviron(data), err
}

// NewEnviron takes entries that each end in a zero byte.
func NewEnviron(data []byte) Environ { return Environ("\x00" + string(data)) }

// Get returns a variable's value, or "".
func (e Environ) Get(name string) string {
	_, rest, _ := strings.Cut(string(e), "\x00"+name+"=")
	value, _, _ := strings.Cut(rest, "\x00")
	return value
}

// Entries returns the NAME=VALUE strings.
func (e Environ) Entries() []string {
	return strings.FieldsFunc(string(e), func(r rune) bool { return r == 0 })
}

// Owner returns the user and group that a process runs as.
func Owner(pid int) (uid, gid int, err error) {
	var st unix.Stat_t
	err = unix.Stat(Path(pid, ""), &st)
	return int(st.Uid), int(st.Gid), err
}

// SharedMemoryBytes returns the size of those of some files that are in /dev/shm.
func SharedMemoryBytes(files []OpenFile) (total uint64) {
	for _, f := range files {
		if strings.HasPrefix(f.Link, "/dev/shm/") {
			if info, err := os.Stat(f.Path); err == nil {
				total += uint64(info.Size())
			}
		}
	}
	return total
}

// CountThreads returns the number of a process's threads, or 0 if it has gone. It is cheaper than listing them.
func CountThreads(pid int) int {
	var folder unix.Stat_t
	if unix.Stat(Path(pid, "task"), &folder) != nil {
		return 0
	}
	return int(folder.Nlink) - 2
}
