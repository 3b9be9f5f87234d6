package find

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/internal/commlib"
)

// withoutNCCL has, for each process that had not loaded NCCL, the number of its threads then.
// A communicator starts some of its own.
var withoutNCCL sync.Map

// identifyUnlaunched numbers the copies of a program that one parent, such as a script, has started
// with nothing in their environments. Their largest communicators of NCCL tell which rank each is.
func (m *machine) identifyUnlaunched() {
	for _, parent := range m.all {
		candidates := slices.DeleteFunc(slices.Clone(parent.children), func(p *process) bool { return p.identity.known || p.Threads < 2 || p.env == "" })
		if len(candidates) < 2 || parent.identity.known || parent.pid == 1 {
			continue
		}
		byRank, distinct := map[int]*process{}, true
		var size int
		for _, p := range candidates {
			if !p.usesNCCL() {
				continue
			}
			if w := readers.World(p.pid, nil, 0); w != nil {
				distinct = distinct && byRank[w.Rank] == nil && (size == 0 || size == w.Size)
				byRank[w.Rank], size = p, w.Size
			}
		}
		for rank, p := range byRank {
			if distinct { // otherwise these are several jobs
				p.identity = identity{known: true, renumbered: true, rank: rank, size: size, job: fmt.Sprintf("nccl-%s-%d", m.host, parent.pid)}
			}
		}
	}
}

func (p *process) usesNCCL() bool {
	if threads, ok := withoutNCCL.Load(p.lifetime()); ok && threads == any(p.Threads) {
		return false
	}
	uses := p.loads(commlib.NCCL.FilePrefix)
	if !uses {
		withoutNCCL.Store(p.lifetime(), p.Threads)
	}
	return uses
}
