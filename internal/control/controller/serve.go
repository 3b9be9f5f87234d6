package controller

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/logging"
	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/internal/control/internal/driver"
)

// ServeIfChild does a helper's work and exits, if this process is a helper.
func ServeIfChild() {
	pid, err := strconv.Atoi(os.Getenv(helperVariable))
	if err != nil {
		return
	}
	logging.InHelper()
	serve(pid)
	os.Exit(0)
}

func serve(pid int) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGPIPE)
	out := json.NewEncoder(os.Stdout)
	r, err := driver.Attach(pid, os.NewFile(3, "journal"))
	slog.Debug("attached for run control", "pid", pid, "error", err)
	if err != nil {
		_ = out.Encode(control.Reply{State: control.Free, Error: err.Error()}) // if this fails, the parent is gone
		return
	}
	defer r.Detach()
	requests := make(chan control.Request)
	go func() {
		defer close(requests)
		for in := json.NewDecoder(os.Stdin); ; {
			var request control.Request
			if in.Decode(&request) != nil {
				return
			}
			requests <- request
		}
	}()
	var reply control.Reply
	for {
		select {
		case <-signals:
			return
		case request, open := <-requests:
			if !open {
				return
			}
			if request.Op.Moves() && reply.State == control.Running {
				request.Op = control.Unpause // a stop since the last reply must be reported first
			}
			reply = answer(r, request)
			if request.Op != control.Status {
				slog.Debug("carried out a request", "op", request.Op, "state", reply.State, "error", reply.Error)
			}
			err := out.Encode(reply)
			if err != nil || request.Op == control.Detach {
				return
			}
		}
	}
}

func answer(r *driver.Rank, request control.Request) (reply control.Reply) {
	if request.Op == control.Detach {
		r.Detach()
		return control.Reply{State: control.Free}
	}
	if request.Op != control.Status && request.Op != control.Unpause {
		r.Pause()
		if _, exited := r.Exited(); !exited {
			if err := carryOut(r, request, &reply); err != nil {
				reply.Error = err.Error()
			}
		}
	}
	if r.Paused() {
		reply.Reason, _ = r.Exited()
		if reply.Reason != "" {
			reply.State = control.Exited
			return reply
		}
		if frame, n, ok := r.Selected(); ok {
			reply.Frame, reply.FrameNumber = &frame, n
		}
		if !r.Underway() {
			reply.State, reply.Reason = control.Stopped, r.Reason()
			return reply
		}
		if request.Op != control.Pause && request.Op != control.Status {
			r.Resume()
		}
	}
	reply.State = control.Running
	return reply
}

func carryOut(r *driver.Rank, request control.Request, reply *control.Reply) (err error) {
	defer func() {
		if p := recover(); p != nil { // Delve's DWARF readers trust their input
			err = fmt.Errorf("the debug information could not be read: %v", p)
		}
	}()
	switch request.Op {
	case control.Pause:
		reply.Frames = r.Backtrace()
		fallthrough
	case control.Threads:
		for _, t := range r.Threads() {
			reply.Threads = append(reply.Threads, control.Thread(t))
		}
	case control.Halt:
		r.Halt()
	case control.Continue:
		return r.Go(driver.Continue)
	case control.Next:
		return r.Go(driver.Next)
	case control.Step:
		return r.Go(driver.Step)
	case control.Finish:
		return r.Go(driver.Finish)
	case control.Break:
		reply.Frames, err = r.Break(request.Number, request.Text, request.Condition)
	case control.Watch:
		return r.Watch(request.Number, request.Text, request.Condition)
	case control.Delete:
		r.Delete(request.Number)
	case control.Backtrace:
		reply.Frames = r.Backtrace()
	case control.SelectFrame:
		return r.SelectFrame(request.Number)
	case control.Up:
		_, n, _ := r.Selected()
		return r.SelectFrame(n + request.Number)
	case control.SelectThread:
		return r.SelectThread(request.Number)
	case control.Print, control.Locals:
		return inspect(r, request, reply)
	default:
		return fmt.Errorf("%q is not an operation", request.Op)
	}
	return err
}

func inspect(r *driver.Rank, request control.Request, reply *control.Reply) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	if request.Op == control.Locals {
		for _, v := range scope.Locals() {
			reply.Values = append(reply.Values, control.Value(v))
		}
		return nil
	}
	v := scope.Show(request.Text)
	if v.Error != "" {
		return errors.New(v.Error)
	}
	reply.Values = []control.Value{control.Value(v)}
	return nil
}
