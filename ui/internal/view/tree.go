package view

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// deepest bounds the frames shown of one stack; a runaway recursion keeps its ends.
const deepest = 256

// StackNode is a frame that some ranks have in common, with all its callers.
type StackNode struct {
	snapshot.Frame
	Ranks   snapshot.RankSet
	Callees []*StackNode

	sets  []snapshot.RankSet
	index map[snapshot.Frame]*StackNode
}

// Tree merges the job's stacks and returns the outermost frames. Unless whole
// is set, it keeps only the program's frames and the functions that they call,
// and leaves out the libraries' own threads.
func (j *Job) Tree(whole bool) []*StackNode {
	calls, isMain := make([]*snapshot.Call, len(j.Stacks)), make([]bool, len(j.Stacks))
	entries := j.Reader()
	for i := range j.Len() {
		threads := entries.Borrow(i).Threads
		for k := range threads {
			if t := &threads[k]; t.Stack >= 0 && t.Stack < len(j.Stacks) {
				calls[t.Stack], isMain[t.Stack] = cmp.Or(calls[t.Stack], t.Call), isMain[t.Stack] || k == 0
			}
		}
	}
	var top StackNode
	for i, stack := range j.Stacks {
		if stack.Ranks.IsZero() {
			continue
		}
		frames := slices.Clone(stack.Frames)
		slices.Reverse(frames)
		if own := programFrames(frames, calls[i]); !whole && (len(own) > 0 || !isMain[i]) {
			frames = own
		}
		frames = wording.FoldRecursion(frames)
		if len(frames) > deepest {
			frames = slices.Concat(frames[:deepest/2], []snapshot.Frame{{Function: "..."}}, frames[len(frames)-deepest/2:])
		}
		n := &top
		for _, f := range frames {
			n = n.callee(f)
			n.sets = append(n.sets, stack.Ranks)
		}
	}
	top.finish()
	return top.Callees
}

// programFrames keeps, of a stack with its outermost frame first, the
// program's frames and the first of each run of other frames below them.
func programFrames(frames []snapshot.Frame, call *snapshot.Call) []snapshot.Frame {
	var kept []snapshot.Frame
	if len(frames) > 1 && commlib.IsStartUp(frames[1]) { // _start, which may have no name
		frames = frames[1:]
	}
	hasUsers := slices.ContainsFunc(frames, commlib.IsUsers)
	for i, f := range frames {
		own := f.Origin == snapshot.OriginProgram && f.Function != "_start"
		if own && f.Installed && hasUsers && !commlib.IsRecognisable(f) {
			continue
		}
		if own || (len(kept) > 0 && frames[i-1].Origin == snapshot.OriginProgram) {
			kept = append(kept, f)
		}
	}
	if last := len(kept) - 1; last >= 0 && kept[last].Origin != snapshot.OriginProgram {
		kept[last].File, kept[last].Line = "", 0
		if call != nil && !call.Callback {
			kept[last] = snapshot.Frame{Function: call.Name, Origin: snapshot.OriginMPI}
		}
	}
	return kept
}

func (n *StackNode) callee(f snapshot.Frame) *StackNode {
	if f.Function != "" { // the tree shows the address only in place of a name
		f.CallAt, f.BuildID = 0, ""
	}
	if n.index == nil {
		n.index = map[snapshot.Frame]*StackNode{}
	}
	if n.index[f] == nil {
		n.index[f] = &StackNode{Frame: f}
		n.Callees = append(n.Callees, n.index[f])
	}
	return n.index[f]
}

func (n *StackNode) finish() {
	n.Ranks, n.sets, n.index = n.Ranks.Union(n.sets...), nil, nil
	for _, c := range n.Callees {
		c.finish()
	}
	slices.SortStableFunc(n.Callees, func(a, b *StackNode) int { return cmp.Compare(a.Ranks.Min(), b.Ranks.Min()) })
}
