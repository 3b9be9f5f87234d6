package capture

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds the exception that has ended a PyTorch rank. By its exit the objects are gone, but
// the text that was printed still lies in the heap. Only an uncaught one gets the rank before each line.

const (
	// mostHeap is how much of the heap is searched, and longestTraceback how much of one text is read.
	mostHeap, longestTraceback = 1 << 30, 256 << 10
	longestException           = 200
)

var (
	tracebackPlace = regexp.MustCompile(`^  File "(.*)", line (\d+), in `)
	exceptionLine  = regexp.MustCompile(`^[\w.<>]+(: |$)`)
)

// uncaughtException returns nil if no whole traceback is found.
func (r *Rank) uncaughtException() (found *snapshot.Exception) {
	const piece = 4 << 20
	if !r.HasLibrary() || !r.libraries.Has(commlib.PyTorch) {
		return nil
	}
	prefix, longest := fmt.Sprintf("[rank%d]: ", r.rank), 0
	mark, buffer := []byte("\n"+prefix+`  File "`), make([]byte, piece+longestTraceback)
	maps, _ := procfs.ReadMaps(r.Process.ProcID()) // without them there is nothing to search
	for _, m := range maps {
		for at := m.Start; m.Path == "[heap]" && at < min(m.End, m.Start+mostHeap); at += piece {
			n, _ := r.Process.Memory().ReadAt(buffer[:min(uint64(len(buffer)), m.End-at)], int64(at)) // the rest is left out
			for start := 0; start < min(n, piece); {
				i := bytes.Index(buffer[start:n], mark)
				if i < 0 {
					break
				}
				// There are several copies, and some may be partly overwritten.
				e, length := parseTraceback(buffer[start+i+1:n], prefix)
				if e != nil && length > longest {
					found, longest = e, length
				}
				start += i + 1 + length
			}
		}
	}
	return found
}

// parseTraceback reads the lines with a prefix that a text starts with. It returns their length, and
// the last exception among them if that is whole.
func parseTraceback(text []byte, prefix string) (last *snapshot.Exception, length int) {
	var place snapshot.Exception
	for whole := range bytes.Lines(text) {
		if !bytes.HasSuffix(whole, []byte("\n")) || (len(whole) > 1 && !bytes.HasPrefix(whole, []byte(prefix))) {
			break
		}
		length += len(whole)
		line := strings.TrimSuffix(strings.TrimPrefix(string(whole), prefix), "\n")
		switch m := tracebackPlace.FindStringSubmatch(line); {
		case m != nil:
			if last != nil { // it has caused another, whose frames begin here
				last, place = nil, snapshot.Exception{}
			}
			if !commlib.IsInstalledPath(m[1]) && !strings.HasPrefix(m[1], "<") {
				place.File = path.Base(m[1])
				place.Line, _ = strconv.Atoi(m[2])
			}
		case last == nil && exceptionLine.MatchString(line):
			text := secrets.HideByForm(line)
			last = &snapshot.Exception{Text: strings.ToValidUTF8(text[:min(len(text), longestException)], ""), File: place.File, Line: place.Line}
		}
	}
	return last, length
}
