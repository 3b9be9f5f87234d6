package parting

import (
	"path"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/parting/statement"
	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/snapshot"
)

// source has the files that some stacks run.
type source struct {
	maps   []string
	stacks [][]snapshot.Frame
	files  map[string]*statement.File
}

// file returns nil for one that is not found, or that has been edited since it was compiled.
func (s *source) file(name string) *statement.File {
	file, known := s.files[name]
	if known || statement.LanguageOf(name) == 0 {
		return file
	}
	if text, err := sources.Read(name, s.maps); err == nil {
		file = statement.Read(name, text)
	}
	if !s.fits(name, file) {
		file = nil
	}
	s.files[name] = file
	return file
}

// fits reports whether the calls of a file are on the lines where the stacks have them. Macros and operators hide some.
func (s *source) fits(name string, file *statement.File) bool {
	tried := false
	for _, frames := range s.stacks {
		for i, f := range frames[:max(0, len(frames)-1)] {
			if f.File != name {
				continue
			}
			if tried = true; slices.ContainsFunc(frames[i+1:], func(callee snapshot.Frame) bool {
				return callee.Function != "" && file.Calling(f.Line, callee.Function).Mentions(callee.Function)
			}) {
				return true
			}
		}
	}
	return !tried
}

func (s *source) at(f snapshot.Frame) statement.Statement { return s.file(f.File).At(f.Line) }

// locate returns the frames that lead to a branch's statement. The optimiser may have given the jump
// the line of a function that the condition calls, or none; the comparison before it is then a guide.
func (s *source) locate(n *node) []snapshot.Frame {
	const mostBack = 4
	outer := n.caller.frames(append(n.from, 0)[0])
	for i := n.index; i >= max(0, n.index-mostBack) && (i == n.index || n.Code[i].Kind.GoesOn()); i-- {
		place := n.place(i)
		for k, f := range slices.Backward(place) {
			if decider, ok := s.file(f.File).Decider(s.at(f)); ok {
				f.Line = decider.First
			} else if f.Line == 0 || s.file(f.File) != nil {
				continue
			}
			return slices.Concat(outer, place[:k], []snapshot.Frame{f})
		}
	}
	return nil
}

// branch describes a fork's statement.
func (s *source) branch(f snapshot.Frame) snapshot.Branch {
	const longest = 200
	shown := func(st statement.Statement) string {
		if text := []rune(secrets.Hide(st.Text)); len(text) > longest {
			return string(text[:longest]) + " ..."
		}
		return secrets.Hide(st.Text)
	}
	st := s.at(f)
	b := snapshot.Branch{File: path.Base(f.File), Line: f.Line, Path: f.File, Function: f.Function, Text: shown(st)}
	if then := s.file(f.File).After(st); st.Opens() && then.IsJump() {
		b.Then, b.ThenLine = shown(then), then.First
	}
	return b
}
