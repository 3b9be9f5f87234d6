package node

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pdbg/pdbg/agent/internal/parting"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/peercred"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// A thread has one tracer, so a pdbg that watches a job serves others on a
// socket. They send one byte, which is one of these.
const (
	// wantLook is answered with a JSON list of jobs.
	wantLook = 'L'
	// wantRanks is answered with a byte once the ranks are free. They stay so
	// until the connection is closed.
	wantRanks = 'Y'
	// wantAnswers is followed by a question in JSON, and answered with a list.
	wantAnswers = 'Q'
)

const shareTimeout = 10 * time.Second

func shareAddress(pid int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: "@pdbg-looks-1-" + strconv.Itoa(pid)}
}

func (n *Node) serveLooks(ctx context.Context) {
	listener, err := net.ListenUnix("unix", shareAddress(os.Getpid()))
	if err != nil {
		slog.Debug("cannot offer looks to other runs of pdbg", "error", err)
		return
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		go n.serveOther(ctx, conn)
	}
}

func (n *Node) serveOther(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	want := make([]byte, 1)
	if who, err := peercred.Of(conn); err != nil || !who.Trusted() {
		return
	}
	if _, err := conn.Read(want); err != nil {
		return
	}
	if want[0] == wantLook {
		parts, _ := n.Look(ctx)                 // each rank's entry holds its own error
		_ = json.NewEncoder(conn).Encode(parts) // the asker may have left
		return
	}
	if want[0] == wantAnswers {
		var q parting.Question
		if json.NewDecoder(conn).Decode(&q) == nil {
			_ = json.NewEncoder(conn).Encode(n.answer(ctx, q)) // likewise
		}
		return
	}
	yield := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.requireUntraced(change)
		n.lendDebugRegisters(change)
	}
	yield(1)
	defer yield(-1)
	_, err := conn.Write(want)
	if err == nil {
		_, _ = conn.Read(want) // the ranks are watched again when the connection closes
	}
}

// dialWatcher makes a request of the pdbg with that process id.
func dialWatcher(pid int, want byte) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, shareAddress(pid))
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(shareTimeout))
	who, err := peercred.Of(conn)
	if err == nil && who.PID != pid {
		err = errors.New("another process holds the socket")
	}
	if err == nil {
		_, err = conn.Write([]byte{want})
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// askToYield has a pdbg let go of its ranks until the result is closed.
func askToYield(pid int) (io.Closer, error) {
	conn, err := dialWatcher(pid, wantRanks)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// watcherOf returns the other process that may be watching a rank, or 0. That is the
// tracer of one of its threads or, as `pdbg run` does not trace every rank, a pdbg above it.
func watcherOf(pid int) int {
	watcher := attach.AnyTracer(pid)
	for watcher == 0 && pid > 1 {
		stat, err := procfs.ReadStat(procfs.Path(pid, "stat"))
		if err != nil {
			break
		}
		pid = stat.Parent
		if pid == os.Getpid() || offersLooks(pid) {
			watcher = pid
		}
	}
	if watcher == os.Getpid() {
		return 0
	}
	return watcher
}

func offersLooks(pid int) bool {
	conn, err := net.DialUnix("unix", nil, shareAddress(pid))
	if err != nil {
		return false
	}
	defer conn.Close()
	who, err := peercred.Of(conn)
	return err == nil && who.PID == pid
}

// askWatcher gets a look at a job from the pdbg that watches it, if one does.
func askWatcher(ctx context.Context, j *job) (snapshot.Job, bool) {
	j.watcher = 0
	for _, r := range j.ranks {
		if r.watch != nil {
			return snapshot.Job{}, false // this process is the watcher
		}
	}
	watcher := 0
	for _, r := range j.ranks {
		if r.live() {
			watcher = watcherOf(r.PID)
			break
		}
	}
	if watcher == 0 {
		return snapshot.Job{}, false
	}
	conn, err := dialWatcher(watcher, wantLook)
	slog.Debug("asked the ranks' watcher for a look", "job", j.found.ID, "watcher", watcher, "error", err)
	if err != nil {
		return snapshot.Job{}, false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var parts []snapshot.Job
	err = json.NewDecoder(conn).Decode(&parts)
	if err != nil {
		return snapshot.Job{}, false
	}
	i := slices.IndexFunc(parts, func(part snapshot.Job) bool { return part.ID == j.found.ID })
	if i < 0 {
		return snapshot.Job{}, false
	}
	parts[i].Source, j.watcher = j.found.Source, watcher
	return parts[i], true
}
