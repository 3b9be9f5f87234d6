package controller

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/tracee"
	"github.com/pdbg/pdbg/internal/base/logging"
)

// helperVariable is set for a helper.
const helperVariable = "PDBG_CONTROL"

// order is a request for the rank in a slot, and report its reply.
type order struct {
	Slot, PID, Rank int
	control.Request
}

type report struct {
	Slot int
	control.Reply
}

// helper is the one process that traces all of a node's ranks, so that their debug
// information is read only once. It reads orders on its standard input, reports on its
// standard output, and notes in the journal, its file descriptor 3, which bytes it has changed.
type helper struct {
	sending sync.Mutex
	orders  io.WriteCloser
	// replies has a channel for each slot.
	replies []chan control.Reply
	stderr  logging.HelperOutput
	done    chan struct{}
}

// startHelper starts one for some ranks, whose indexes are their slots.
func startHelper(ranks []*rank) (*helper, error) {
	fd, err := unix.MemfdCreate("pdbg-breakpoints", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot start a helper: %w", err)
	}
	journal := os.NewFile(uintptr(fd), "journal")
	h := &helper{done: make(chan struct{})}
	for range ranks {
		h.replies = append(h.replies, make(chan control.Reply, 1))
	}
	h.stderr.Name = "pdbg-control"
	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.Env = []string{h.stderr.Name}, append(os.Environ(), helperVariable+"=1", logging.HelperEnv())
	cmd.ExtraFiles, cmd.Stderr = []*os.File{journal}, &h.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	reports, err := cmd.StdoutPipe()
	if err == nil {
		h.orders, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		journal.Close()
		return nil, fmt.Errorf("cannot start a helper: %w", err)
	}
	go func() {
		for in := json.NewDecoder(reports); ; {
			var r report
			if in.Decode(&r) != nil {
				break
			}
			h.replies[r.Slot] <- r.Reply
		}
		for slot, r := range ranks {
			tracee.Journal{File: journal, Slot: slot}.Undo(r.PID)
		}
		_ = cmd.Wait() // the journal has said whether it left anything behind
		journal.Close()
		close(h.done)
	}()
	return h, nil
}

func (h *helper) ask(o order) control.Reply {
	h.sending.Lock()
	_ = json.NewEncoder(h.orders).Encode(o) // it fails only if the helper has ended
	h.sending.Unlock()
	select {
	case reply := <-h.replies[o.Slot]:
		return reply
	case <-h.done:
		return control.Reply{State: control.Free, Error: strings.TrimSuffix("the helper that controlled this rank has ended, and the rank runs free: "+h.stderr.Complaint(), ": ")}
	}
}

func (h *helper) ended() bool {
	select {
	case <-h.done:
		return true
	default:
		return false
	}
}
