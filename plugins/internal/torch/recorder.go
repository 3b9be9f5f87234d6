package torch

import (
	"io"
	"path"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// This file takes the lines that issued collectives from the flight recorder. Nothing
// depends on it, so what does not fit is passed over.

// Each backend has a recorder of its own. Their symbols are gone from a stripped library.
const (
	recorderSymbol       = "_ZZN4c10d14FlightRecorderIN3c105EventEE3getEvE8instance"
	deviceRecorderSymbol = "_ZZN4c10d14FlightRecorderIN2at4cuda9CUDAEventEE3getEvE8instance"
)

// newestEntries is how far back the recorder is searched.
const newestEntries = 256

// placeCollectives gives the collectives of the groups with a prefix their lines, if a recorder has them.
func placeCollectives(p *msgq.Process, v *procmem.View, mem io.ReaderAt, instance uint64, prefix string, collectives []snapshot.Collective) {
	if instance == 0 || p.ScriptFrame == nil || len(collectives) == 0 {
		return
	}
	_ = procmem.Try(func() {
		// After two flags and a mutex come entries_, max_entries_, next_ and id_.
		r := v.Words(v.Word(instance)+word+mutexSize, 6)
		first, end, most, next, recorded := r[0], r[1], r[3], r[4], r[5]
		count := min(most, recorded)
		procmem.Require(count > 0 && (end-first)%count == 0, "the recorder has entries")
		size := (end - first) / count
		// The group's description and name, three counts, a title and the traceback are in a row.
		names := findStrings(v, "an entry's group", first, size)
		for back := range min(count, newestEntries) {
			entry := first + (next+count-1-back)%count*size + names
			uid, _ := peekString(v, entry+stringSize)
			number, traceback := int64(v.Word(entry+2*stringSize)), entry+3*stringSize+3*word
			// A send or a receive has the number of the collective before it. After the traceback come two events, two times and isP2P_.
			if isMessage := v.U8(traceback+sharedPtrSize+4*word) != 0; isMessage {
				continue
			}
			for i := range collectives {
				if c := &collectives[i]; c.CommID == prefix+uid && c.Number == number && c.File == "" {
					c.File, c.Line = usersLine(p, v, mem, v.Word(traceback))
				}
			}
		}
	})
}

// usersLine returns the innermost line of a CapturedTraceback that is not in an installed package.
func usersLine(p *msgq.Process, v *procmem.View, mem io.ReaderAt, traceback uint64) (file string, line int) {
	const frameSize, deepest = 2 * word, 256
	// frames_ follows a vtable pointer and GatheredContext's lack of fields.
	first, count, _ := peekVector(v, traceback+word, frameSize)
	for i := range min(count, deepest) {
		f, ok := p.ScriptFrame(mem, v.Word(first+i*frameSize), v.Int(first+i*frameSize+word))
		if ok && !strings.Contains(f.File, "-packages/") && !strings.Contains(f.File, "/lib/python") {
			return path.Base(f.File), f.Line
		}
	}
	return "", 0
}
