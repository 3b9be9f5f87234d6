package readers

import (
	"io"
	"strconv"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Rendezvous returns what a thread has told a library that waits for the other ranks to start, or nil.
func Rendezvous(p *attach.Process, t *attach.Thread, mem io.ReaderAt) *snapshot.Rendezvous {
	for i, f := range t.Script {
		names := commlib.RendezvousIn(f)
		if names == nil {
			continue
		}
		number := func(name string) int {
			text, _ := p.ScriptLocal(t, i, name, mem)
			n, err := strconv.Atoi(text)
			if err != nil {
				return -1
			}
			return n
		}
		r := &snapshot.Rendezvous{Rank: number(names.Rank), Size: number(names.Size), Port: max(number(names.Port), 0)}
		if r.Host, _ = p.ScriptLocal(t, i, names.Host, mem); r.Rank >= 0 && r.Rank < r.Size && r.Size <= snapshot.MaxRanks {
			return r
		}
	}
	return nil
}
