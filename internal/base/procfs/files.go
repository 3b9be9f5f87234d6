package procfs

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// OpenFile is a file descriptor of a process.
type OpenFile struct {
	// Path is in /proc, and Link is where that leads.
	Path, Link string
	Number     int
}

// FileOf returns one of a process's descriptors. Link is empty if it is not open.
func FileOf(pid, fd int) OpenFile {
	path := Path(pid, "fd/"+strconv.Itoa(fd))
	link, _ := os.Readlink(path)
	return OpenFile{path, strings.TrimSuffix(link, " (deleted)"), fd}
}

// OpenFiles returns all of them.
func OpenFiles(pid int) (files []OpenFile) {
	path := Path(pid, "fd/")
	folder, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(folder)
	fds, _ := idsIn(folder) // a process that has gone has none
	var link [unix.PathMax]byte
	for _, fd := range fds {
		name := strconv.Itoa(fd)
		n, _ := unix.Readlinkat(folder, name, link[:]) // it may have been closed since
		files = append(files, OpenFile{path + name, strings.TrimSuffix(string(link[:max(n, 0)]), " (deleted)"), fd})
	}
	return files
}

// Blocks reports whether calls on the descriptor wait until they can be done.
func (f OpenFile) Blocks() bool {
	words := ReadFields(strings.Replace(f.Path, "/fd/", "/fdinfo/", 1)).Words("flags:")
	if len(words) == 0 {
		return false
	}
	flags, _ := strconv.ParseUint(words[0], 8, 64)
	return flags&unix.O_NONBLOCK == 0
}

// IsStream reports whether a socket may carry a stream.
func (f OpenFile) IsStream() bool {
	var buf [32]byte
	n, _ := unix.Getxattr(f.Path, "system.sockprotoname", buf[:]) // one that does not tell may be any
	protocol := string(buf[:max(n, 0)])
	return !strings.HasPrefix(protocol, "NETLINK") && !strings.HasPrefix(protocol, "UDP")
}

// OpenFor reports the mode in which the file was opened. That is the link's own permissions.
func (f OpenFile) OpenFor() (reading, writing bool) {
	info, err := os.Lstat(f.Path)
	return err == nil && info.Mode()&0o400 != 0, err == nil && info.Mode()&0o200 != 0
}

// StatCached does not ask a file server, which may be what a rank waits for.
func StatCached(path string) (st unix.Statx_t, ok bool) {
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_SIZE, &st)
	return st, err == nil
}

// Space is the room on a file system that can be written.
type Space struct {
	// Device tells file systems apart.
	Device uint64
	// Size and Free are bytes. Files is 0 where there is no limit on those.
	Size, Free, Files, FreeFiles uint64
}

// spaceQuery is one question to a file system. space is set before answered is closed.
type spaceQuery struct {
	asked    time.Time
	answered chan struct{}
	space    Space
}

var spaceQueries = struct {
	sync.Mutex
	byDevice map[uint64]*spaceQuery
}{byDevice: map[uint64]*spaceQuery{}}

// SpaceAt returns the room on the file system of a path. One answer serves all the ranks of a
// look. A server that does not answer at once is not waited for, nor asked again until it has.
func SpaceAt(path string) (Space, bool) {
	const keep, patience = 100 * time.Millisecond, 50 * time.Millisecond
	st, ok := StatCached(path)
	if !ok {
		return Space{}, false
	}
	device := unix.Mkdev(st.Dev_major, st.Dev_minor)
	spaceQueries.Lock()
	q := spaceQueries.byDevice[device]
	if q == nil || (q.isAnswered() && time.Since(q.asked) > keep) {
		q = &spaceQuery{asked: time.Now(), answered: make(chan struct{})}
		spaceQueries.byDevice[device] = q
		go q.ask(path, device)
	}
	spaceQueries.Unlock()
	select {
	case <-q.answered:
	case <-time.After(time.Until(q.asked.Add(patience))):
	}
	if !q.isAnswered() {
		return Space{}, false
	}
	return q.space, q.space.Size > 0
}

func (q *spaceQuery) ask(path string, device uint64) {
	defer close(q.answered)
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) == nil && fs.Flags&unix.ST_RDONLY == 0 {
		q.space = Space{device, fs.Blocks * uint64(fs.Frsize), fs.Bavail * uint64(fs.Frsize), fs.Files, fs.Ffree}
	}
}

func (q *spaceQuery) isAnswered() bool {
	select {
	case <-q.answered:
		return true
	default:
		return false
	}
}
