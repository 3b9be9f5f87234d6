package html

import (
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// sourceTypes are the only files that are quoted. A snapshot can name any file, and the
// page may be passed on.
var sourceTypes = strings.Fields(".c .h .cc .cpp .cxx .c++ .hh .hpp .hxx .cu .cuh .hip .f .for .f77 .f90 .f95 .f03 .f08 .inc .py .pyx .rs .jl")

// excerpt is the source around one line.
type excerpt struct {
	Place string
	Lines []sourceLine
}

type sourceLine struct {
	Number int
	Text   string
	Here   bool
}

// excerpts quotes the lines of a finding's branches and then those of its evidence, where their files can be found.
func excerpts(f snapshot.Finding, jobs []*view.Job, maps []string) (quoted []excerpt) {
	const around, widest = 3, 200
	var places []snapshot.Frame
	for _, b := range wording.Forks(f) {
		places = append(places, b.Frame())
	}
	for _, e := range f.Evidence {
		if at := slices.IndexFunc(jobs, func(j *view.Job) bool { return j.ID == e.Job || (e.Job == "" && j.ID == f.Job) }); at >= 0 {
			places = append(places, snapshot.Frame{File: jobs[at].PathOf(e), Line: e.Line})
		}
	}
	for _, at := range places {
		x := excerpt{Place: wording.Line(at.File, at.Line)}
		if !slices.Contains(sourceTypes, strings.ToLower(path.Ext(at.File))) || slices.ContainsFunc(quoted, func(y excerpt) bool { return y.Place == x.Place }) {
			continue
		}
		text, _ := sources.Read(at.File, maps) // one that is not found is not quoted
		lines := slices.Collect(strings.Lines(text))
		if at.Line < 1 || at.Line > len(lines) {
			continue
		}
		for n := max(1, at.Line-around); n <= min(len(lines), at.Line+around); n++ {
			line := strings.ReplaceAll(strings.TrimRight(lines[n-1], "\r\n"), "\t", "    ")
			x.Lines = append(x.Lines, sourceLine{n, line[:min(len(line), widest)], n == at.Line})
		}
		quoted = append(quoted, x)
	}
	return quoted
}
