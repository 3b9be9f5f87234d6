// Package parting finds the branch at which the ranks of a finding went different ways, and the values that
// differ between them. It asks a few ranks for the code on their stacks and then for some values, and stops none.
package parting

import (
	"slices"

	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/snapshot"
)

// Question is put to some ranks of a job, about their last look.
type Question struct {
	Job   string
	Ranks snapshot.RankSet
	// Expressions are to be read. With none, the ranks give their routes.
	Expressions []Expression
	// Own are the folders of the user's code, if they were named.
	Own []string
	// CommID and Number ask for the route to a traced collective, and not to the present call.
	CommID string
	Number int64
}

// Expression is to be read in the last of some frames of a stack, which are outermost first.
type Expression struct {
	Frames []snapshot.Frame
	Text   string
}

// Answer is one rank's.
type Answer struct {
	Rank  int
	Route Route
	// Helpers are some of the functions that those of the route call, and that communicate. They are by ID.
	Helpers map[string]Step
	// Values has one for each expression: empty if it cannot be read.
	Values []string
}

// Route is the user's functions by which a rank came to a call, outermost first.
type Route []Step

// Step is one function of a route, as it was compiled.
type Step struct {
	// ID is the same for the same function on every rank.
	ID   string
	Code flow.Function
	// Notes has one for each instruction.
	Notes []Note
	// Places are the positions in the source. Each has the user's frames, inlined ones last.
	Places [][]snapshot.Frame
	// Sites are the instructions that the rank may be in. It is just one but for tail calls.
	Sites []int
}

// Note is what is known of an instruction beyond where it leads.
type Note struct {
	// Place is an index into Places.
	Place int
	// Talks are the calls to a communication library that a call may make.
	Talks []string `json:",omitempty"`
	// Helper is the ID of the function that it calls, if that is among the helpers.
	Helper string `json:",omitempty"`
	// Waits is a synchronizing one that it cannot return without.
	Waits string `json:",omitempty"`
}

func (s *Step) place(instruction int) []snapshot.Frame { return s.Places[s.Notes[instruction].Place] }

// frames returns the route as the source has it.
func (r Route) frames() (frames []snapshot.Frame) {
	for i := range r {
		frames = append(frames, r[i].place(r[i].Sites[0])...)
	}
	return frames
}

// completedBy adds the function that a route has called through a pointer, and that has jumped to the
// library's call, if another route has come the same way and is still in that function.
func (r Route) completedBy(other Route, call string) Route {
	if len(r) == 0 || len(other) <= len(r) || !slices.EqualFunc(r, other[:len(r)], func(a, b Step) bool { return a.ID == b.ID && slices.Equal(a.Sites, b.Sites) }) {
		return r
	}
	lost := other[len(r)]
	lost.Sites = nil
	for i, in := range lost.Code {
		if in.Kind == flow.TailCall && slices.Contains(lost.Notes[i].Talks, call) {
			lost.Sites = append(lost.Sites, i)
		}
	}
	if lost.Sites == nil {
		return r
	}
	return slices.Concat(r, Route{lost})
}
