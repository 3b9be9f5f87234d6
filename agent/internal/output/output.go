// Package output reads the last lines that a job has written to a file, and leaves its streams as they are.
package output

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/lazy"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/secrets"
)

const mostBytes, mostLines, longestLine = 32 << 10, 8, 300

// Tail returns the last whole lines of a regular file, from an offset on. It opens nothing
// else, as reading a pipe or a terminal would take what is meant for another.
func Tail(path string, from int64) []byte {
	st, ok := procfs.StatCached(path)
	if !ok || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() <= from {
		return nil
	}
	start := max(from, info.Size()-mostBytes)
	text := make([]byte, info.Size()-start)
	n, _ := file.ReadAt(text, start) // it may have been cut since
	if text = text[:n]; start > from {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text
}

var (
	// helpRule stands above and below each of Open MPI's notices.
	helpRule = strings.Repeat("-", 74)
	// aboutTheEnd matches those of them that only say that the job ends.
	aboutTheEnd = lazy.Regexp(`^(MPI_ABORT was invoked|Primary job +terminated|\S+ (noticed that process|detected that one or more|has exited due to process))`)
	// noise is rules, backtraces, and what launchers and pdbg itself say of any failure.
	noise = lazy.Regexp(`^[\s\-=*_#%]*$|^pdbg: |^= {3}|^\[\S+:\d+\] (\[ ?\d+\] |\*\*\* (Process received|End of error)|\d+ more process|Set MCA parameter)|^#\d+ +0x|^\s*\d+ +\S+\(\S*\) \[0x|^\s+at \S+:\d+$`)
)

// LastLines returns the last few lines of each stream that say something, less any secrets.
func LastLines(streams ...[]byte) (all []string) {
	for _, text := range streams {
		lines := slices.DeleteFunc(withoutNotices(strings.Split(string(text), "\n")), noise().MatchString)
		for _, line := range lines[max(0, len(lines)-mostLines):] {
			line = secrets.Hide(strings.TrimSpace(line))
			if len(line) > longestLine {
				line = line[:longestLine] + "..."
			}
			all = append(all, strings.ToValidUTF8(line, "?"))
		}
	}
	return all
}

func withoutNotices(lines []string) (kept []string) {
	inNotice := false
	for i, line := range lines {
		if line == helpRule {
			inNotice = i+1 < len(lines) && aboutTheEnd().MatchString(lines[i+1])
		}
		if !inNotice {
			kept = append(kept, line)
		}
	}
	return kept
}
