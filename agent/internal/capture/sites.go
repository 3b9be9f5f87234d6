package capture

import (
	"path/filepath"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// placeSites gives traced operations the file and line that posted them.
func (r *Rank) placeSites(sites []msgq.Site) {
	places := map[uint64]snapshot.Frame{}
	for _, site := range sites {
		at, known := places[site.Return]
		if !known {
			if caller := r.Process.Caller(site.Return); moduleOrigin(caller.Module) == snapshot.OriginProgram {
				at = caller.Describe(true)[0]
			}
			places[site.Return] = at
		}
		if at.File != "" {
			site.Op.File, site.Op.Line = filepath.Base(at.File), at.Line
		}
	}
}
