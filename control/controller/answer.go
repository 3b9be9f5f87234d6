package controller

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/driver"
)

func answer(r *driver.Rank, request control.Request) control.Reply {
	reply := control.Reply{State: control.Running}
	asksOnly := request.Op == control.Status || request.Op == control.Unpause
	if asksOnly && !r.Paused() {
		return reply
	}
	r.Do(func() {
		if _, exited := r.Exited(); !exited && !asksOnly {
			if err := carryOut(r, request, &reply); err != nil {
				reply.Error = err.Error()
			}
		}
		if how, exited := r.Exited(); exited {
			reply.State, reply.Reason = control.Exited, how
			return
		}
		if r.Lent() {
			reply.State, reply.Reason = control.Stopped, "lent to another debugger"
			return
		}
		if frame, n, ok := r.Selected(); ok {
			reply.Frame, reply.FrameNumber = &frame, n
		}
		if !r.Underway() {
			reply.State = control.Stopped
			reply.Reason, reply.Failed, reply.Stops = r.Stop()
		}
	})
	if reply.State == control.Running && request.Op != control.Pause && request.Op != control.Status {
		r.Resume()
	}
	return reply
}

var motions = map[control.Op]driver.Motion{control.Continue: driver.Continue, control.Next: driver.Next, control.Step: driver.Step, control.Finish: driver.Finish, control.Until: driver.Until}

func carryOut(r *driver.Rank, request control.Request, reply *control.Reply) (err error) {
	defer func() {
		if p := recover(); p != nil { // the DWARF readers trust their input
			err = fmt.Errorf("the debug information could not be read: %v", p)
		}
	}()
	op := request.Op
	if r.Frozen() && (op.Moves() || slices.Contains([]control.Op{control.Break, control.Watch, control.Lend, control.Detach}, op)) {
		return errors.New("a core file can only be read")
	}
	if r.Lent() && op == control.Pause {
		return nil
	}
	if err := r.Hold(); err != nil {
		return err
	}
	switch op {
	case control.Pause:
		reply.Frames = r.Backtrace()
		fallthrough
	case control.Threads:
		for _, t := range r.Threads() {
			thread := control.Thread{ID: t.ID, Selected: t.Selected, Frame: t.Frame}
			if op == control.Pause {
				thread.Registers = r.GeneralRegisters(t.ID)
			}
			reply.Threads = append(reply.Threads, thread)
		}
	case control.Halt:
		r.Halt()
	case control.Lend:
		r.Lend()
	case control.Continue, control.Next, control.Step, control.Finish:
		return r.Go(motions[op], "")
	case control.Until:
		return r.Go(driver.Until, request.Text)
	case control.Break:
		reply.Frames, reply.Note, err = r.Break(driver.Breakpoint{Number: request.Number, Where: request.Text, Condition: request.Condition,
			Message: request.Message, Temporary: request.Temporary, Pending: request.Pending})
	case control.Watch:
		return r.Watch(request.Number, request.Text, request.Condition)
	case control.Delete:
		r.Delete(request.Number)
	case control.Enable, control.Disable:
		r.Enable(request.Number, op == control.Enable)
	case control.Backtrace:
		reply.Frames = r.Backtrace()
	case control.SelectFrame:
		return r.SelectFrame(request.Number)
	case control.Up:
		_, n, _ := r.Selected()
		return r.SelectFrame(n + request.Number)
	case control.SelectThread:
		return r.SelectThread(request.Number)
	case control.Assign:
		defer r.Rewatch()
		fallthrough
	case control.Print, control.Locals, control.Children, control.Blocks, control.Draw, control.Save, control.Describe, control.Examine, control.Complete:
		scope, err := r.Scope(request.Frame)
		if err == nil {
			scope.HideSecrets = request.HideSecrets
			reply.Values, err = scope.Answer(request)
		}
		return err
	default:
		return fmt.Errorf("%q is not an operation", op)
	}
	return err
}
