// Package ui shows snapshots: as text, HTML, JUnit XML, Graphviz DOT and pprof. It
// escapes every string that it takes from a snapshot.
package ui

import (
	"io"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/dot"
	"github.com/pdbg/pdbg/ui/internal/html"
	"github.com/pdbg/pdbg/ui/internal/junit"
	"github.com/pdbg/pdbg/ui/internal/pprof"
	"github.com/pdbg/pdbg/ui/internal/text"
)

// Options tune the reports that are meant for a terminal.
type Options struct {
	// Color turns on ANSI colours.
	Color bool
	// Verbose shows everything, however long the report gets.
	Verbose bool
	// Width is the number of columns to wrap prose at; 0 means 100.
	Width int
}

func (o Options) text() text.Options { return text.Options{Verbose: o.Verbose, Width: o.Width} }

// Text writes the report for people: the diagnosis, every rank's call and
// queues, and the merged stacks.
func Text(w io.Writer, s *snapshot.Snapshot, o Options) error {
	return text.Report(s, o.text()).Print(w, o.Color)
}

// Diff writes what moved between two snapshots, a the earlier.
func Diff(w io.Writer, a, b *snapshot.Snapshot, o Options) error {
	return text.Diff(a, b, o.text()).Print(w, o.Color)
}

// HTML writes a page that needs no other file and no network.
// It quotes the source around the findings' lines, where that is still in its place.
// sourceMap says where it is otherwise, as in ScreenOptions.
func HTML(w io.Writer, s *snapshot.Snapshot, sourceMap ...string) error {
	return html.Write(w, s, sourceMap)
}

// JUnit writes a test report for CI systems, with a suite for each job.
func JUnit(w io.Writer, s *snapshot.Snapshot) error { return junit.Write(w, s) }

// DOT writes the wait-for graph for Graphviz.
func DOT(w io.Writer, s *snapshot.Snapshot) error { return dot.Write(w, s) }

// ErrNoProfile is Pprof's error for a snapshot with no samples.
var ErrNoProfile = pprof.ErrNoProfile

// Pprof writes the samples of a profile for the tools that read pprof's format.
func Pprof(w io.Writer, s *snapshot.Snapshot) error { return pprof.Write(w, s) }
