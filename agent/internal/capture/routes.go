package capture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/agent/internal/parting"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/control/controller"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// This file answers questions about the last look: the code by which the rank came to its call, and its values there.

// waiting is what a look keeps of the thread that was in a library's call.
type waiting struct {
	threads []attach.Thread
	thread  *attach.Thread
	// frames are the thread's, with those that tail calls have lost.
	frames   []*attach.Frame
	call     string
	progress string
}

// remember keeps the first thread that waits in a call.
func (r *Rank) remember(view *attach.View, stacks []commlib.Stack, rank *snapshot.Rank) {
	r.waiting = nil
	at := slices.IndexFunc(rank.Threads, func(t snapshot.Thread) bool { return t.Call != nil })
	if at < 0 || view.Death != nil {
		return
	}
	r.waiting = &waiting{threads: view.Threads, thread: &view.Threads[at], call: rank.Call.Name, progress: rank.Progress}
	for _, f := range stacks[at].Frames {
		r.waiting.frames = append(r.waiting.frames, unwound(f))
	}
}

// Answer gives nothing unless the rank was in a call at the last look, and has made no progress since. It does not stop the rank.
func (r *Rank) Answer(q parting.Question) parting.Answer {
	answer, w := parting.Answer{Rank: r.rank}, r.waiting
	switch {
	case w == nil:
	case q.Expressions != nil:
		reader := controller.NewReader(r.Process, w.threads, w.thread.ID)
		for _, e := range q.Expressions {
			answer.Values = append(answer.Values, reader.Read(e.Frames, e.Text))
		}
	case q.Number != 0:
		past := r.pastCalls[turn{q.CommID, q.Number}]
		answer.Route, answer.Helpers = r.router(q.Own).routeAndHelpers(past.frames, nil, past.call)
	default:
		answer.Route, answer.Helpers = r.router(q.Own).routeAndHelpers(w.frames, w.thread, w.call)
	}
	if w != nil && r.live && r.Progress() != w.progress {
		return parting.Answer{Rank: r.rank}
	}
	return answer
}

// router makes the steps of one route.
type router struct {
	*Rank
	own       []string
	summaries summaries
	// helpers are the functions that the steps so far call, and that communicate.
	helpers []position
}

func (r *Rank) router(own []string) *router {
	return &router{Rank: r, own: own, summaries: summaries{known: map[attach.Position]*summary{}}}
}

// position is a frame's. Its module is nil in Python code.
type position struct {
	attach.Position
	module *attach.Module
}

func (r *router) routeAndHelpers(frames []*attach.Frame, t *attach.Thread, call string) (parting.Route, map[string]parting.Step) {
	const mostInstructions = 20_000
	route, helpers := r.route(frames, t, call), map[string]parting.Step{}
	slices.Reverse(r.helpers) // those of the innermost frames come first
	for i, size := 0, 0; i < len(r.helpers) && size < mostInstructions; i++ {
		if _, known := helpers[r.helpers[i].id()]; known || r.usersFrames(r.helpers[i]) == nil {
			continue
		}
		if step := r.step(r.helpers[i]); step.Code != nil {
			helpers[step.ID], size = step, size+len(step.Code)
		}
	}
	return route, helpers
}

// entry returns the position at which its function starts.
func (at position) entry() position {
	if at.At = at.Function; at.module == nil {
		at.At = 0
	}
	return at
}

// id names its function in the same way on every rank.
func (at position) id() string {
	if at.module == nil {
		return fmt.Sprint(at.Program.Describe(at.Function, 0))
	}
	return fmt.Sprint(at.module.Name(), "+", at.Function)
}

// route returns nil if one of the user's functions cannot be decoded.
func (r *router) route(frames []*attach.Frame, t *attach.Thread, call string) (route parting.Route) {
	const mostSteps = 48
	positions := r.usersPositions(frames, t)
	if len(positions) > mostSteps {
		return nil
	}
	for i, at := range positions {
		leadsOn := func(in flow.Instruction) bool {
			return libraryCall(in.Callee) != "" && (at.module == nil || libraryCall(in.Callee) == call)
		}
		if i+1 < len(positions) {
			leadsOn = func(in flow.Instruction) bool { return in.Function == positions[i+1].Function }
		}
		step := r.step(at)
		site := step.Code.Index(at.At)
		if site < 0 {
			return nil
		}
		if at.module == nil {
			site = nameBefore(&step, site, leadsOn)
		}
		step.Sites = []int{site}
		route = append(route, step)
		if in := step.Code[site]; at.module != nil && in.Function != 0 && !leadsOn(in) {
			at.Function = in.Function
			if chains := r.lostSteps(at, leadsOn, 1); len(chains) == 1 && r.usersFrames(at.entry()) != nil {
				route = append(route, chains[0]...)
			}
		}
	}
	return route
}

// nameBefore returns the instruction of Python code that stands for the call at a site.
func nameBefore(step *parting.Step, site int, leadsOn func(flow.Instruction) bool) int {
	const mostBack = 200
	for i := site; i >= max(0, site-mostBack); i-- {
		if in := step.Code[i]; in.Kind == flow.Call && leadsOn(in) && step.Notes[i].Place == step.Notes[site].Place {
			return i
		}
	}
	return site
}

// lostSteps returns each chain of functions that can have left no frames, as each jumped to the next.
func (r *router) lostSteps(at position, leadsOn func(flow.Instruction) bool, depth int) (chains []parting.Route) {
	const longest = 5
	code := at.Program.Function(at.Function)
	jumps := func(wanted func(flow.Instruction) bool) parting.Route {
		step := r.step(at)
		for i, in := range code {
			if in.Kind == flow.TailCall && wanted(in) {
				step.Sites = append(step.Sites, i)
			}
		}
		return parting.Route{step}
	}
	tried := map[uint64]bool{0: true, at.Function: true}
	if slices.ContainsFunc(code, func(in flow.Instruction) bool { return in.Kind == flow.TailCall && leadsOn(in) }) {
		chains = append(chains, jumps(leadsOn))
	}
	for _, in := range code {
		if in.Kind != flow.TailCall || leadsOn(in) || tried[in.Function] || depth == longest || len(chains) > 1 {
			continue
		}
		next := at
		tried[in.Function], next.Function = true, in.Function
		for _, rest := range r.lostSteps(next, leadsOn, depth+1) {
			chains = append(chains, append(jumps(func(jump flow.Instruction) bool { return jump.Function == in.Function }), rest...))
		}
	}
	return chains
}

// usersPositions returns those of the frames that run the user's code, outermost first.
func (r *router) usersPositions(frames []*attach.Frame, t *attach.Thread) (positions []position) {
	var scripts map[*attach.Frame][]snapshot.Frame
	var scripted []attach.Position
	if t != nil {
		scripts, scripted = t.ScriptByFrame(), r.Process.ScriptPositions(t)
	}
	for _, f := range frames {
		for range scripts[f] {
			positions, scripted = append(positions, position{Position: scripted[0]}), scripted[1:]
		}
		if f.Module != nil && r.libraries.Origin(f.Module) == snapshot.OriginProgram {
			positions = append(positions, position{f.Position(), f.Module})
		}
	}
	slices.Reverse(positions)
	return slices.DeleteFunc(positions, func(at position) bool { return r.usersFrames(at) == nil })
}

// usersFrames names an instruction by those of its frames that are the user's, outermost first.
func (r *router) usersFrames(at position) (frames []snapshot.Frame) {
	for _, f := range slices.Backward(at.Program.Describe(at.Function, at.At)) {
		origin := commlib.ScriptOrigin(f.File)
		if at.module != nil {
			origin = commlib.InlineOrigin(f.Function, snapshot.OriginProgram)
		}
		isOwn := !r.isInstalledCode(at.module, f.File)
		if r.own != nil {
			isOwn = slices.ContainsFunc(r.own, func(folder string) bool { return strings.HasPrefix(f.File, strings.TrimSuffix(folder, "/")+"/") })
		}
		if origin == snapshot.OriginProgram && isOwn && f.File != "" {
			frames = append(frames, snapshot.Frame{Function: f.Function, File: f.File, Line: f.Line})
		}
	}
	return frames
}

func (r *router) step(at position) parting.Step {
	step := parting.Step{ID: at.id(), Code: at.Program.Function(at.Function)}
	places, line, place := map[string]int{}, -1, 0
	for _, in := range step.Code {
		// Naming an instruction is dear, and one line has the same frames until something is called or decided.
		if now := at.Program.Line(at.Function, in.At); now != line || (in.Kind != flow.Plain && at.module != nil) {
			at.At, line = in.At, now
			frames := r.usersFrames(at)
			key := fmt.Sprint(frames)
			if _, known := places[key]; !known {
				places[key], step.Places = len(step.Places), append(step.Places, frames)
			}
			place = places[key]
		}
		called := r.summaries.ofCall(at.Program, in, 0)
		note := parting.Note{Place: place, Talks: called.talks, Waits: called.waits}
		if helper := at; called.talks != nil && libraryCall(in.Callee) == "" {
			helper.Function = in.Function
			note.Helper, r.helpers = helper.id(), append(r.helpers, helper.entry())
		}
		step.Notes = append(step.Notes, note)
	}
	return step
}
