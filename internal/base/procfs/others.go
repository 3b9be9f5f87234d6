package procfs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds the processes that one process is tied to.

// census is the result of a pass over all processes. One serves all the ranks of a look.
type census[K comparable] struct {
	mu    sync.Mutex
	taken time.Time
	pids  map[K][]int
}

func (c *census[K]) get(key K, keysOf func(pid int) []K) []int {
	const keep = 100 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.taken) > keep {
		c.pids = map[K][]int{}
		pids, _ := IDs("/proc") // the caller's process was just read from there
		for _, pid := range pids {
			for _, k := range keysOf(pid) {
				c.pids[k] = append(c.pids[k], pid)
			}
		}
		c.taken = time.Now()
	}
	return c.pids[key]
}

var children census[int]

// Children returns a process's live children. Not every kernel lists them itself.
func Children(parent int) []int {
	return children.get(parent, func(pid int) []int {
		if stat, err := ReadStat(Path(pid, "stat")); err == nil && stat.State() != snapshot.StateExited {
			return []int{stat.Parent}
		}
		return nil
	})
}

var forks census[int64]

// MemorySharers counts the other processes that run in a process's memory, as after clone with CLONE_VM.
// Where the kernel will not compare the two, every forked copy counts.
func MemorySharers(pid int) (count int) {
	const compareMemory = 1 // KCMP_VM
	own, err := ReadStat(Path(pid, "stat"))
	if err != nil || own.Stack == 0 {
		return 0
	}
	for _, other := range forks.get(own.Stack, func(pid int) []int64 {
		if stat, err := ReadStat(Path(pid, "stat")); err == nil && stat.Forked {
			return []int64{stat.Stack}
		}
		return nil
	}) {
		order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(pid), uintptr(other), compareMemory, 0, 0, 0)
		if other != pid && errno != unix.ESRCH && (errno != 0 || order == 0) {
			count++
		}
	}
	return count
}

type openFile struct {
	link    string
	writing bool
}

var openers census[openFile]

// Openers returns the user's processes that have a pipe or a socket open for writing,
// or else for reading. link is as in /proc/PID/fd.
func Openers(link string, writing bool) []int {
	return openers.get(openFile{link, writing}, func(pid int) (files []openFile) {
		for _, f := range OpenFiles(pid) { // those of other users cannot be listed
			reads, writes := f.OpenFor()
			if writes {
				files = append(files, openFile{f.Link, true})
			}
			if reads {
				files = append(files, openFile{f.Link, false})
			}
		}
		return files
	})
}

// Channels returns the pipes and sockets that a process has open, as in /proc/PID/fd. Both
// ends of a pipe have one name.
func Channels(pid int) (links []string) {
	for _, f := range OpenFiles(pid) {
		if strings.HasPrefix(f.Link, "pipe:") || strings.HasPrefix(f.Link, "socket:") {
			links = append(links, f.Link)
		}
	}
	return links
}

// LockHolder returns the process whose lock on a file keeps another waiting, or 0.
// The kernel lists each waiter below the lock in its way.
func LockHolder(waiter int, inode uint64) int {
	const pidAt, fileAt = 4, 5
	text, _ := Read("/proc/locks", 4096) // without it the holder is unknown
	holder := 0
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(strings.Replace(line, "->", "", 1))
		if len(fields) <= fileAt {
			continue
		}
		pid, _ := strconv.Atoi(fields[pidAt])
		if !strings.Contains(line, "->") {
			holder = max(0, pid)
		} else if pid == waiter && strings.HasSuffix(fields[fileAt], ":"+strconv.FormatUint(inode, 10)) {
			return holder
		}
	}
	return 0
}

// addressOrKey matches the arguments that may be an address or a key.
var addressOrKey = regexp.MustCompile(`@|^.{40}`)

// Command returns the first words of a process's command, fit for a public report.
func Command(pid int) string {
	const mostWords = 5
	data, _ := Read(Path(pid, "cmdline"), 512) // a process that has gone has none
	words := strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
	if script := slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ".py") }); script > 0 && strings.HasPrefix(filepath.Base(words[0]), "python") {
		words = words[script:]
	}
	var kept []string
	for i, word := range secrets.Command(words[:min(len(words), mostWords)]) {
		name := filepath.Base(word)
		if i > 0 && (word != words[i] || secrets.SuggestedBy(name) || addressOrKey.MatchString(name) || strings.Contains(word, "://")) {
			break
		}
		kept = append(kept, name)
	}
	return strings.Join(kept, " ")
}
