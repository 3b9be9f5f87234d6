package node

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/peer"
	"github.com/pdbg/pdbg/snapshot"
)

// A process has one tracer, so a pdbg that watches a job takes looks for
// others. To connect to its socket is to ask; the answer is a JSON list of jobs.

const sharePatience = 10 * time.Second

func shareAddress(pid int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: "@pdbg-looks-1-" + strconv.Itoa(pid)}
}

func (n *Node) serveLooks(ctx context.Context) {
	listener, err := net.ListenUnix("unix", shareAddress(os.Getpid()))
	if err != nil {
		return // others then read what they can without a stop, and say so
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		if who, err := peer.Of(conn); err == nil && who.Trusted() {
			parts, _ := n.Look(ctx) // each rank's entry holds its own error
			_ = conn.SetDeadline(time.Now().Add(sharePatience))
			_ = json.NewEncoder(conn).Encode(parts) // the asker may have left
		}
		conn.Close()
	}
}

// askWatcher gets a look at a job from the pdbg that traces it, if one does.
func askWatcher(ctx context.Context, j *job) (snapshot.Job, bool) {
	tracer := 0
	for _, r := range j.ranks {
		if r.last == nil && !r.Exited {
			tracer = attach.Tracer(r.PID)
			break
		}
	}
	if tracer == 0 || tracer == os.Getpid() {
		return snapshot.Job{}, false
	}
	conn, err := net.DialUnix("unix", nil, shareAddress(tracer))
	if err != nil {
		return snapshot.Job{}, false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(sharePatience))
	var parts []snapshot.Job
	if who, err := peer.Of(conn); err != nil || who.PID != tracer || json.NewDecoder(conn).Decode(&parts) != nil {
		return snapshot.Job{}, false
	}
	i := slices.IndexFunc(parts, func(part snapshot.Job) bool { return part.ID == j.found.ID })
	if i < 0 {
		return snapshot.Job{}, false
	}
	parts[i].Source = j.found.Source
	return parts[i], true
}
