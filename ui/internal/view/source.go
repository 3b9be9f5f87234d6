package view

import (
	"path"
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// PathOf returns the whole name of the file of a row of evidence, as far as the job's
// stacks show it. Files of one name are told apart by their lines and ranks.
func (j *Job) PathOf(e snapshot.Evidence) string {
	found := e.File
	for _, stack := range j.Stacks {
		at := slices.IndexFunc(stack.Frames, func(f snapshot.Frame) bool { return path.Base(f.File) == e.File })
		if at < 0 {
			continue
		}
		found = stack.Frames[at].File
		if stack.Frames[at].Line == e.Line && stack.Ranks.Contains(e.Ranks.Min()) {
			break
		}
	}
	return found
}
