package driver

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/control/internal/tracee"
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
	// Until is Next, but does not stop on the way round a loop.
	Until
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
}

// Go tells a stopped process what to do; Resume then starts it. It changes
// nothing for a process that is already under way. With a place, Until runs to
// that, or until the frame returns.
func (r *Rank) Go(motion Motion, place string) error {
	if r.plan != nil {
		return nil
	}
	p := &plan{motion: motion}
	if motion != Continue {
		if len(r.selected()) == 0 {
			return errors.New("the thread's stack could not be read")
		}
		p.from = r.frames[r.frame]
		if p.from.python != nil {
			return errors.New("lines of Python cannot be stepped; set a breakpoint in compiled code, or on an MPI function, and `continue`")
		}
		if place != "" {
			if _, _, err := r.Break(Breakpoint{Number: goal, Where: place, Temporary: true}); err != nil {
				return err
			}
			p.motion = Finish
		}
		p.anchor, p.stops = r.anchorAt(r.thread, &p.from), []uint64{p.from.returnTo}
		unit, scopes := r.code(&p.from)
		if len(scopes) > 0 && (p.motion != Finish || p.from.depth > 0) {
			for _, row := range unit.RowsIn(scopes[0]) {
				if motion != Until || (row.PC > p.from.pc && row.Line > p.from.Line) {
					p.stops = append(p.stops, row.PC)
				}
			}
		}
		if !p.from.innermost {
			p.detour = p.from.real.PC
		}
	}
	r.tracee.Wake()
	r.chosen = nil
	r.passed[r.thread] = r.tracee.PC(r.thread)
	r.plan, r.dying, r.failed = p, r.dying || (r.failed && r.reason != "an MPI error"), false
	return nil
}

// run carries out the plan until it is done or interrupted.
func (r *Rank) run() {
	r.frames = nil
	defer func() {
		if p := recover(); p != nil {
			r.stop(r.thread, fmt.Sprint("an internal error: ", p))
		}
		r.tracee.ClearTraps()
	}()
	for r.plan != nil && !r.tracee.Interrupted() {
		if r.plan.motion == Step && r.plan.detour == 0 {
			r.note(r.stepInstruction())
		} else {
			r.note(r.runToTrap())
		}
	}
}

// note takes note of an error, which may be that the process has ended.
func (r *Rank) note(err error) {
	if err == nil {
		return
	}
	if errors.As(err, new(tracee.Ended)) || !r.process.Alive() {
		r.plan, r.exit = nil, err.Error()
	} else {
		r.stop(r.thread, "an error: "+err.Error())
	}
}

func (r *Rank) stop(thread int, reason string) {
	r.plan, r.chosen, r.thread, r.reason, r.stops = nil, nil, thread, reason, r.stops+1
	r.Delete(goal)
}

// runToTrap lets all threads run until a trap ends the plan or its detour, or
// until a library is loaded.
func (r *Rank) runToTrap() error {
	p, at := r.plan, r.tracee.PC(r.thread)
	// A step over a system call may wait for another thread. If the thread is at a
	// stop on one, run to the next instruction instead, with that stop not armed.
	if p.detour == 0 && slices.Contains(p.stops, at) && r.tracee.IsSystemCall(at) {
		p.detour = tracee.PastSystemCall(at)
	}
	passed := func(stop uint64) bool { return tracee.PastSystemCall(stop) == p.detour && r.tracee.IsSystemCall(stop) }
	addresses, cells, loader := r.armed()
	failures := r.failureTraps()
	addresses = slices.Concat(addresses, slices.DeleteFunc(slices.Clone(p.stops), passed), slices.Collect(maps.Keys(failures)), []uint64{p.detour, loader})
	defer r.tracee.ClearTraps()
	if err := r.tracee.SetTraps(addresses, cells); err != nil {
		return err
	}
	for detour := p.detour; r.plan != nil && p.detour == detour && !r.tracee.Interrupted(); {
		hits, err := r.advance()
		if err != nil {
			return err
		}
		// Threads whose traps are not examined now hit them again.
		for _, hit := range hits {
			if hit.Signal != 0 {
				r.signalled(hit)
			} else if r.plan != nil && r.examine(hit, failures[hit.Trap]) && hit.Trap == loader && loader != 0 {
				detour = ^p.detour
			}
		}
	}
	return nil
}

// advance steps a thread off the trap that it has been seen to hit, or else runs them all.
func (r *Rank) advance() ([]tracee.Hit, error) {
	for thread, at := range r.passed {
		if !r.tracee.HasTrap(at) || r.tracee.PC(thread) != at {
			delete(r.passed, thread)
			continue
		}
		hits, err := r.tracee.Step(thread)
		if !r.tracee.Interrupted() || r.tracee.PC(thread) != at {
			delete(r.passed, thread)
		}
		if len(hits) == 0 && err == nil {
			r.checkWatchpoints(thread)
		}
		return hits, err
	}
	return r.tracee.Run()
}

// examine decides what a hit means, and reports whether the process is to go on.
func (r *Rank) examine(hit tracee.Hit, failure string) bool {
	p, thread := r.plan, hit.Thread
	if hit.Trap == 0 {
		if tracee.TrapsBeforeWrite {
			_, _ = r.tracee.Step(thread) // the next run gets the same error, and reports it
		}
		r.checkWatchpoints(thread)
		return r.plan != nil
	}
	r.passed[thread] = hit.Trap
	if failure != "" {
		r.fail(thread, failure)
	} else if reason := r.triggered(thread, hit.Trap); reason != "" {
		r.stop(thread, reason)
	} else if p.motion != Continue && thread == p.thread {
		r.arrive(r.stack(thread))
	}
	return r.plan != nil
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
	case returned && !slices.ContainsFunc(frames, func(f frame) bool { return f.inProgram }):
		p.motion, p.stops, p.detour = Continue, nil, 0 // out of main: no line is left
	case returned, statement && top.depth < p.from.depth:
		r.stop(p.thread, map[Motion]string{Next: "next", Step: "step", Finish: "finish", Until: "until"}[p.motion])
	case !statement || p.motion == Finish:
	case p.motion == Step && !inSystemHeader(top.File) && (top.Line != p.from.Line || top.File != p.from.File):
		r.stop(p.thread, "step")
	case p.motion == Next, p.motion == Until:
		// Code that is inlined here counts as the line that calls it.
		if at := &frames[top.depth-p.from.depth]; at.Line != p.from.Line || at.File != p.from.File || at.Function != p.from.Function {
			r.stop(p.thread, map[Motion]string{Next: "next", Until: "until"}[p.motion])
			r.frames, r.frame = r.wholeStack(p.thread), top.depth-p.from.depth
		}
	}
}

// stepInstruction takes a Step one instruction further.
func (r *Rank) stepInstruction() error {
	p, before := r.plan, r.tracee.PC(r.plan.thread)
	if r.tracee.IsSystemCall(before) { // it may wait for another thread, or for a signal
		p.detour = tracee.PastSystemCall(before)
		return nil
	}
	// A step that was interrupted is no new hit of the breakpoint that the thread is at.
	hits, err := r.tracee.Step(p.thread)
	for _, hit := range hits {
		r.signalled(hit)
	}
	if err != nil || r.plan == nil || r.tracee.PC(p.thread) == before {
		return err
	}
	r.passed[p.thread] = r.tracee.PC(p.thread)
	if r.checkWatchpoints(p.thread); r.plan == nil {
		return nil
	}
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
