package editor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/go-dap"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// mostApart is the size of the largest job in which each rank is a thread of its own.
const mostApart = 16

// frameID is a frame of a rank's stack.
type frameID struct {
	rank, number int
	snapshot.Frame
}

func isOwn(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram && f.File != "" }

// savedStack returns, from the last look, that of the thread that failed or is in MPI.
func (s *server) savedStack(rank int) []snapshot.Frame {
	threads, failure := s.job.At(rank).Threads, s.job.Failure
	if len(threads) == 0 {
		return nil
	}
	i := slices.IndexFunc(threads, func(t snapshot.Thread) bool { return failure != nil && failure.Rank == rank && t.ID == failure.Thread })
	if i < 0 {
		i = slices.IndexFunc(threads, func(t snapshot.Thread) bool { return t.Call != nil })
	}
	return s.job.Frames(&threads[max(0, i)])
}

func (s *server) threads(ctx context.Context, _ nothing) (body dap.ThreadsResponseBody, _ error) {
	places := make([]string, s.job.Len())
	for rank := 0; s.session == nil && rank < len(places); rank++ {
		frames := s.savedStack(rank)
		if i := slices.IndexFunc(frames, isOwn); i >= 0 {
			places[rank] = wording.Line(frames[i].File, frames[i].Line)
		}
	}
	replies, _ := s.ask(ctx, s.all(), control.Request{Op: control.Status}) // without them, ranks have no place
	for _, r := range replies {
		if r.Rank < len(places) && r.State == control.Stopped && r.Frame != nil {
			places[r.Rank] = wording.Line(r.Frame.File, r.Frame.Line)
		} else if r.Rank < len(places) && r.State == control.Exited {
			places[r.Rank] = r.Reason
		}
	}
	// A group is known by its first rank.
	var groups [][]int
	groupAt := map[string]int{}
	for rank, place := range places {
		i, known := groupAt[place]
		if apart := len(places) <= mostApart || rank == s.shown; apart || !known {
			i, groups = len(groups), append(groups, nil)
			if !apart {
				groupAt[place] = i
			}
		}
		groups[i] = append(groups[i], rank)
	}
	for _, ranks := range groups {
		name := wording.Ranks(snapshot.NewRankSet(ranks...))
		if place := places[ranks[0]]; place != "" {
			name += " at " + safetext.Line(place)
		}
		body.Threads = append(body.Threads, dap.Thread{Id: ranks[0] + 1, Name: name})
	}
	return body, nil
}

// stackTrace starts at the program's innermost frame, since editors open the first. At a
// finding with a branch, that comes before it, with the variables of its function if the rank is still in that.
func (s *server) stackTrace(ctx context.Context, a dap.StackTraceArguments) (body dap.StackTraceResponseBody, _ error) {
	rank := a.ThreadId - 1
	if !s.all().Contains(rank) {
		return body, fmt.Errorf("there is no thread %d; a rank's is its number plus 1", a.ThreadId)
	}
	frames := s.savedStack(rank)
	if reply, err := s.askOne(ctx, rank, control.Request{Op: control.Backtrace}); err == nil {
		frames = reply.Frames
	} else if reply.State == control.Exited {
		frames = nil
	}
	first := max(0, slices.IndexFunc(frames, isOwn))
	var listed []frameID
	if b := s.parted; b != nil && rank == s.partedRank && frames != nil {
		own := max(first, slices.IndexFunc(frames, func(f snapshot.Frame) bool { return f.Function == b.Function }))
		listed = append(listed, frameID{rank, own, b.Frame()})
	}
	branches := len(listed)
	for i := first; i < len(frames); i++ {
		listed = append(listed, frameID{rank, i, frames[i]})
	}
	body.TotalFrames, body.StackFrames = len(listed), []dap.StackFrame{}
	for i := max(0, a.StartFrame); i < len(listed) && (a.Levels <= 0 || len(body.StackFrames) < a.Levels); i++ {
		f := listed[i].Frame
		s.frames = append(s.frames, listed[i])
		shown := dap.StackFrame{Id: len(s.frames), Name: wording.Function(f), PresentationHint: "subtle"}
		if i < branches {
			shown.Name = "where the ranks parted, in " + shown.Name
		} else if i == branches && first > 0 && frames[first-1].Function != "" {
			shown.Name += ", in " + frames[first-1].Function
		}
		if isOwn(f) {
			shown.Source, shown.Line, shown.Column, shown.PresentationHint = &dap.Source{Name: filepath.Base(f.File), Path: f.File}, f.Line, 1, "normal"
		}
		shown.Name = safetext.Line(shown.Name)
		body.StackFrames = append(body.StackFrames, shown)
	}
	return body, nil
}

func (s *server) frame(id int) (frameID, error) {
	if id < 1 || id > len(s.frames) {
		return frameID{}, fmt.Errorf("there is no frame %d; frames last until the ranks go on", id)
	}
	return s.frames[id-1], nil
}
