package driver

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"syscall"

	"github.com/go-delve/delve/pkg/proc"
	"golang.org/x/sys/unix"
)

// Motion is a way to set a process going.
type Motion int

// The motions. All the process's threads run during each.
const (
	// Continue runs until a breakpoint.
	Continue Motion = iota
	// Next runs to another line of the selected frame, or of its caller.
	Next
	// Step is Next, but enters the program's own functions.
	Step
	// Finish runs until the selected frame returns.
	Finish
)

// anchor is a real frame of one thread, which stays the same while it runs.
type anchor struct {
	thread        int
	cfa, returnTo uint64
}

func (r *Rank) anchorAt(thread int, f *frame) *anchor { return &anchor{thread, f.real.CFA, f.returnTo} }

func (a *anchor) holds(f frame) bool { return f.real.CFA == a.cfa && f.returnTo == a.returnTo }

// plan is a motion under way, from a frame.
type plan struct {
	motion Motion
	*anchor
	from frame
	// stops are where the motion may end: the frame's statements and its return.
	stops []uint64
	// detour is, in a Step, the address to run to before going on by single
	// instructions; at the start of a function's body it ends the step.
	detour   uint64
	entering bool
	// left is set once the selected thread has moved past the trap that it last hit.
	left bool
}

// Go tells a stopped process what to do; Resume then starts it. It changes
// nothing for a process that is already under way.
func (r *Rank) Go(motion Motion) error {
	if r.plan != nil {
		return nil
	}
	p := &plan{motion: motion}
	if motion != Continue {
		if len(r.selected()) == 0 {
			return errors.New("the thread's stack could not be read")
		}
		p.from = r.frames[r.frame]
		p.anchor, p.stops = r.anchorAt(r.thread, &p.from), []uint64{p.from.returnTo}
		unit, scopes := r.code(&p.from)
		if len(scopes) > 0 && (motion != Finish || p.from.depth > 0) {
			for _, row := range unit.RowsIn(scopes[0]) {
				p.stops = append(p.stops, row.PC)
			}
		}
		if !p.from.innermost {
			p.detour = p.from.real.PC
		}
	}
	r.plan = p
	return nil
}

// run carries out the plan until it is done or interrupted.
func (r *Rank) run() {
	r.frames = nil
	defer func() {
		if p := recover(); p != nil {
			r.plan, r.reason = nil, fmt.Sprint("an internal error: ", p)
		}
		r.clearTraps()
	}()
	var err error
	for err == nil && r.plan != nil && !r.interrupted.Load() {
		if r.plan.motion == Step && r.plan.detour == 0 {
			err = r.stepInstruction()
		} else {
			err = r.runToTrap()
		}
	}
	var exit proc.ErrProcessExited
	switch {
	case errors.As(err, &exit) && exit.Status < 0:
		r.plan, r.exit = nil, "killed by "+unix.SignalName(syscall.Signal(-exit.Status))
	case errors.As(err, &exit):
		r.plan, r.exit = nil, fmt.Sprintf("exited with status %d", exit.Status)
	case err != nil:
		r.plan, r.reason = nil, "an error: "+err.Error()
	}
}

func (r *Rank) stop(thread int, reason string) { r.plan, r.thread, r.reason = nil, thread, reason }

func (r *Rank) pc(thread int) uint64 {
	regs, err := r.registers(thread)
	if err != nil {
		return 0
	}
	return regs.PC()
}

// runToTrap lets all threads run until a trap ends the plan or its detour.
func (r *Rank) runToTrap() error {
	p, at := r.plan, r.pc(r.thread)
	// Single-stepping over a system call would lose signals. If the thread is at a
	// stop on one, run to the next instruction instead, with that stop not armed.
	if p.detour == 0 && slices.Contains(p.stops, at) && r.isSystemCall(at) {
		p.detour = pastSystemCall(at)
	}
	passed := func(stop uint64) bool { return pastSystemCall(stop) == p.detour && r.isSystemCall(stop) }
	addresses := append(slices.DeleteFunc(slices.Clone(p.stops), passed), p.detour)
	for _, b := range r.breakpoints {
		addresses = append(addresses, b.addresses...)
	}
	// The thread must leave its address before a trap is set there again. One step
	// may not be enough: it may only receive a pending pause.
	if !p.left && slices.Contains(addresses, at) {
		for tries := 0; tries < 3 && r.pc(r.thread) == at; tries++ {
			if err := r.single(r.thread); err != nil {
				return err
			}
		}
	}
	p.left = true
	defer r.clearTraps()
	if err := r.setTraps(addresses); err != nil {
		return err
	}
	for detour := p.detour; r.plan != nil && p.detour == detour && !r.interrupted.Load(); {
		if err := r.advance(); err != nil {
			return err
		}
		r.examineTraps()
	}
	return nil
}

// advance runs the threads until a trap or a pause. A thread that is at a trap, or
// one byte past it, is single-stepped instead. That avoids two faults of Delve:
// its own step off a trap loses signals, and it mistakes a pause one byte past a
// trap for a hit and rewinds the thread, so that a one-byte instruction runs twice.
func (r *Rank) advance() error {
	traps := r.target.Breakpoints().M
	for _, t := range r.threadList() {
		hit, pc := t.Breakpoint().Breakpoint, r.pc(t.ThreadID())
		justPast := traps[pc-1] != nil && traps[pc-1].WatchType == 0
		switch {
		case hit == nil && justPast && traps[pc] != nil:
			return t.SetCurrentBreakpoint(false) // a step would skip this trap without reporting it
		case hit != nil || justPast:
			return r.single(t.ThreadID())
		}
	}
	return r.group.Continue()
}

// examineTraps decides what the traps that the threads stand at mean.
func (r *Rank) examineTraps() {
	p := r.plan
	for _, t := range r.threadList() {
		trap, thread := t.Breakpoint().Breakpoint, t.ThreadID()
		if trap == nil {
			continue
		}
		// arm64 traps before the write.
		if trap.WatchType != 0 && runtime.GOARCH == "arm64" && r.single(thread) != nil {
			continue // the next run gets the same error, and reports it
		}
		if reason := r.triggered(thread, trap.Addr); reason != "" {
			r.stop(thread, reason)
			return
		}
		if trap.WatchType != 0 {
			t.Breakpoint().Clear() // the write is done, and a step would pass a trap that follows it
			continue
		}
		// If the process is paused here, this trap must not count again.
		p.left = p.left && thread != r.thread
		if p.motion != Continue && thread == p.thread {
			r.arrive(r.stack(thread))
			if r.plan == nil {
				return
			}
		}
	}
}

// arrive ends the plan, or its detour, if the thread has reached its goal.
func (r *Rank) arrive(frames []frame) {
	p := r.plan
	if len(frames) == 0 {
		return
	}
	top := &frames[0]
	if top.pc == p.detour && p.entering {
		r.stop(p.thread, "step")
		return
	}
	if top.real.CFA < p.cfa { // in a call from the frame, perhaps a recursive one
		return
	}
	if top.pc == p.detour {
		p.detour = 0
	}
	returned := top.real.CFA > p.cfa
	switch statement := slices.Contains(p.stops, top.pc); {
	case returned && !slices.ContainsFunc(frames, func(f frame) bool { return f.own() }):
		p.motion, p.stops, p.detour = Continue, nil, 0 // out of main: no line is left
	case returned, statement && top.depth < p.from.depth:
		r.stop(p.thread, map[Motion]string{Next: "next", Step: "step", Finish: "finish"}[p.motion])
	case !statement || p.motion == Finish:
	case p.motion == Step && !inSystemHeader(top.File) && (top.Line != p.from.Line || top.File != p.from.File):
		r.stop(p.thread, "step")
	case p.motion == Next:
		// Code that is inlined here counts as the line that calls it.
		if at := &frames[top.depth-p.from.depth]; at.Line != p.from.Line || at.File != p.from.File || at.Function != p.from.Function {
			r.stop(p.thread, "next")
			r.frames, r.frame = frames, top.depth-p.from.depth
		}
	}
}

// stepInstruction takes a Step one instruction further.
func (r *Rank) stepInstruction() error {
	p, before := r.plan, r.pc(r.plan.thread)
	if r.isSystemCall(before) { // it may wait for another thread, or for a signal
		p.detour = pastSystemCall(before)
		return nil
	}
	// A step may only receive a pending pause, and not move the thread. That must
	// not count as a new hit of the breakpoint that the thread is at.
	if err := r.single(p.thread); err != nil || r.pc(p.thread) == before {
		return err
	}
	p.left = true
	frames := r.stack(p.thread)
	if len(frames) == 0 {
		return errors.New("the thread's stack could not be read")
	}
	top := &frames[0]
	if reason := r.triggered(p.thread, top.pc); reason != "" {
		r.stop(p.thread, reason)
		return nil
	}
	if top.real.CFA >= p.cfa {
		r.arrive(frames)
		return nil
	}
	switch unit, scopes := r.code(top); {
	case len(scopes) > 0 && !inSystemHeader(top.File):
		p.detour, p.entering = unit.Body(scopes[0]), true
		if p.detour == top.pc {
			r.stop(p.thread, "step")
		}
	case !r.inStub(top):
		p.detour = frames[slices.IndexFunc(frames, func(f frame) bool { return f.real.CFA >= p.cfa || f.returnTo == 0 })].real.PC
	}
	return nil
}

// inStub reports whether a frame is in the stub through which a module calls
// another, which may be one of the program's too.
func (r *Rank) inStub(f *frame) bool {
	return f.real.Module != nil && slices.ContainsFunc([]string{".plt", ".plt.sec", ".plt.got"}, func(name string) bool {
		code, start := f.real.Module.Section(name)
		return f.pc-start < uint64(len(code))
	})
}
