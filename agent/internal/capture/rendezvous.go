package capture

import (
	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// rendezvous says where a thread that waits in start-up expects the other ranks, or returns nil.
func (r *Rank) rendezvous(v *attach.View, t *attach.Thread) *snapshot.Rendezvous {
	meeting := readers.Rendezvous(r.Process, t, v.Memory)
	if meeting == nil || meeting.Port == 0 || !r.live {
		return meeting
	}
	sockets := procfs.TCP(r.Process.PID)
	meeting.State = snapshot.RendezvousCalling
	for _, inode := range procfs.Sockets(r.Process.PID) {
		switch s := sockets[inode]; {
		case s.State == procfs.Listening && int(s.Local.Port()) == meeting.Port:
			meeting.State = snapshot.RendezvousListening
			return meeting
		case s.State == procfs.Established && int(s.Remote.Port()) == meeting.Port:
			meeting.State = snapshot.RendezvousConnected
		}
	}
	return meeting
}
