package node

import (
	"os"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// noteUndelivered marks the ranks whose messages may be on their way over TCP,
// loopback included. It comes after their looks, to cover all that they had sent by then.
func noteUndelivered(ranks []snapshot.Rank) {
	byNetwork := map[string]map[uint64]snapshot.Undelivered{}
	for i := range ranks {
		r := &ranks[i]
		if r.State == snapshot.StateExited {
			continue
		}
		network, _ := os.Readlink(procfs.Path(r.PID, "ns/net")) // a rank may have a container of its own
		if byNetwork[network] == nil {
			byNetwork[network] = procfs.Undelivered(r.PID)
		}
		if len(byNetwork[network]) == 0 {
			continue
		}
		for _, inode := range procfs.Sockets(r.PID) {
			if u, ok := byNetwork[network][inode]; ok && (r.Undelivered == nil || u.Retries > r.Undelivered.Retries) {
				r.Undelivered = &u
			}
		}
	}
}
