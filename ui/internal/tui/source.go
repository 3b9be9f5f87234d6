package tui

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	usersources "github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// sources finds, reads and keeps source files.
type sources struct {
	// maps are as in Options.SourceMap.
	maps  []string
	files map[string]*sourceFile
}

type sourceFile struct {
	// Both are nil while the file is being read.
	lines [][]text.Span
	err   error
}

func newSources(maps []string) *sources { return &sources{maps, map[string]*sourceFile{}} }

func (s *sources) remap(entry string) {
	if entry != "" {
		*s = *newSources(append([]string{entry}, s.maps...))
	}
}

func readSource(name string, maps []string) sourceFile {
	content, err := usersources.Read(name, maps)
	if errors.Is(err, usersources.ErrNotFound) {
		err = fmt.Errorf("%s %w. Press m to say where the sources are, or start pdbg with --source", name, err)
	}
	if err != nil {
		return sourceFile{err: err}
	}
	return sourceFile{lines: highlight(name, content)}
}

// source returns a file, and starts to read it if it is new.
func (a *app) source(name string) *sourceFile {
	file := a.sources.files[name]
	if file == nil {
		file = &sourceFile{}
		a.sources.files[name] = file
		maps := slices.Clone(a.sources.maps)
		a.background("reading "+filepath.Base(name), func() func() {
			read := readSource(name, maps)
			return func() { *file = read }
		})
	}
	return file
}

// numbered returns a line with its number, marked if it is the frame's.
func (f *sourceFile) numbered(i int, frame snapshot.Frame) []text.Span {
	number := text.S(text.Faint, fmt.Sprintf("  %4d  ", i+1))
	if i+1 == frame.Line {
		number = text.S(text.Bad, fmt.Sprintf("=>%4d  ", i+1))
	}
	return append([]text.Span{number}, f.lines[i]...)
}

// drawSource draws the source around a frame's line, under a rule.
func (a *app) drawSource(c canvas, frame snapshot.Frame) {
	if frame.File == "" {
		c.rule()
		if frame.Function != "" {
			c.rows(1, c.h).prose(text.Faint, "No source line is known for "+frame.Function+". Code that is compiled with -g has them.")
		}
		return
	}
	c.rule(text.S(text.Place, wording.Place(frame.File, frame.Line, frame.Function)))
	c = c.rows(1, c.h)
	file := a.source(frame.File)
	if file.err != nil {
		c.prose(text.Warn, file.err.Error()+".")
	}
	top := clamp(frame.Line-1-c.h/2, len(file.lines)-c.h+1)
	for y := range min(c.h, len(file.lines)-top) {
		c.spans(0, y, file.numbered(top+y, frame)...)
	}
}

// sourcePage is a whole source file.
type sourcePage struct {
	listPage
	frame snapshot.Frame
	// file is the one that the rows show.
	file *sourceFile
}

func newSourcePage(frame snapshot.Frame) *sourcePage {
	p := &sourcePage{frame: frame, file: &sourceFile{}}
	p.content = func(*app, int) rows {
		return rows{len(p.file.lines), func(i int) text.Line { return text.Line{Spans: p.file.numbered(i, frame)} }}
	}
	return p
}

func (p *sourcePage) draw(a *app, c canvas) {
	file := a.source(p.frame.File)
	if p.file != file || p.rows.n != len(file.lines) {
		p.file, p.job, p.cursor, p.top = file, nil, p.frame.Line-1, p.frame.Line-1-c.h/2
	}
	p.listPage.draw(a, c)
	if file.err != nil {
		c.prose(text.Warn, file.err.Error()+".")
	}
}

func (p *sourcePage) hints() string {
	return wording.Line(p.frame.File, p.cursor+1) + "  m find sources"
}
