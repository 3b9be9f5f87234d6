package procfs

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// File is one of a thread's files, kept open to be read again and again. It stays with that thread,
// even once the id is another's.
type File int

// OpenThreadFile returns a File that reads as empty if it cannot be opened.
func OpenThreadFile(pid, tid int, name string) File {
	fd, _ := unix.Open(ThreadPath(pid, tid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return File(fd)
}

// Read returns the present contents, as far as they fit in buf; none if the thread has gone.
func (f File) Read(buf []byte) []byte {
	n, _ := unix.Pread(int(f), buf, 0)
	return buf[:max(n, 0)]
}

// Close closes it.
func (f File) Close() { _ = unix.Close(int(f)) } // one that was never opened fails

// Turns is how a thread has fared with the scheduler.
type Turns struct {
	// Ran is its time on a core, and Queued that for which it waited for one.
	Ran, Queued time.Duration
	// Count is the number of times that it has been given a core.
	Count uint64
}

// ParseTurns reads a schedstat file.
func ParseTurns(data []byte) Turns {
	first, rest, _ := strings.Cut(string(data), " ")
	second, third, _ := strings.Cut(rest, " ")
	ran, _ := strconv.ParseInt(first, 10, 64)
	queued, _ := strconv.ParseInt(second, 10, 64)
	count, _ := strconv.ParseUint(strings.TrimSpace(third), 10, 64)
	return Turns{time.Duration(ran), time.Duration(queued), count}
}

// ReadTurns is zero for a thread that has gone.
func ReadTurns(pid, tid int) Turns {
	data, _ := Read(ThreadPath(pid, tid, "schedstat"), 128)
	return ParseTurns(data)
}

// Since returns what has been added since an earlier reading.
func (t Turns) Since(earlier Turns) Turns {
	return Turns{t.Ran - earlier.Ran, t.Queued - earlier.Queued, t.Count - earlier.Count}
}

// OnCore reports whether the thread had a core, given its status file: it has got one more often than it has left one.
func (t Turns) OnCore(status Fields) bool {
	return t.Count > status.Number("voluntary_ctxt_switches:")+status.Number("nonvoluntary_ctxt_switches:")
}
