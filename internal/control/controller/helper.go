package controller

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/logging"
	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/internal/control/internal/driver"
)

// helperVariable holds the pid that a helper is to control.
const helperVariable = "PDBG_CONTROL_PID"

// helper is the process that traces one rank. It reads requests on its
// standard input, answers on its standard output, and notes in the journal,
// its next file, which bytes of the rank it has changed.
type helper struct {
	requests io.WriteCloser
	replies  *json.Decoder
	stderr   logging.HelperOutput
	done     chan struct{}
}

func startHelper(pid int) (*helper, error) {
	fd, err := unix.MemfdCreate("pdbg-breakpoints", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot start a helper: %w", err)
	}
	journal := os.NewFile(uintptr(fd), "journal")
	h := &helper{done: make(chan struct{})}
	h.stderr.Name = "pdbg-control " + strconv.Itoa(pid)
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = []string{"pdbg-control", strconv.Itoa(pid)}
	// Delve would ask debuginfod for every library while the rank stands still.
	cmd.Env = append(os.Environ(), helperVariable+"="+strconv.Itoa(pid), "DEBUGINFOD_URLS=", logging.HelperEnv())
	cmd.ExtraFiles, cmd.Stderr = []*os.File{journal}, &h.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	replies, answers, err := os.Pipe()
	if err == nil {
		defer answers.Close()
		cmd.Stdout, h.replies = answers, json.NewDecoder(replies)
		h.requests, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		journal.Close()
		replies.Close()
		return nil, fmt.Errorf("cannot start a helper: %w", err)
	}
	go func() {
		_ = cmd.Wait() // the journal says whether it left anything behind
		driver.Undo(pid, journal)
		journal.Close()
		close(h.done)
	}()
	return h, nil
}

func (h *helper) ask(request control.Request) (reply control.Reply) {
	err := json.NewEncoder(h.requests).Encode(request)
	// A helper that could not attach has answered and gone without reading.
	if h.replies.Decode(&reply) == nil {
		return reply
	}
	h.close()
	last := h.stderr.Complaint()
	if last == "" && err != nil {
		last = err.Error()
	}
	return control.Reply{State: control.Free, Error: strings.TrimSuffix("the helper that controlled this rank has ended, and the rank runs free: "+last, ": ")}
}

func (h *helper) close() {
	h.requests.Close()
	<-h.done
}
