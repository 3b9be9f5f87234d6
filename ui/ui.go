// Package ui shows snapshots: as text, HTML, JUnit XML and Graphviz DOT.
package ui

import (
	"errors"
	"fmt"
	"io"

	"github.com/pdbg/pdbg/internal/safetext"
	"github.com/pdbg/pdbg/snapshot"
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

// Text writes the report for people.
func Text(w io.Writer, s *snapshot.Snapshot, _ Options) error {
	_, err := fmt.Fprintln(w, safetext.Line(string(s.Verdict)))
	return err
}

// HTML writes a self-contained page.
func HTML(io.Writer, *snapshot.Snapshot) error { return errors.ErrUnsupported }

// JUnit writes a test report for CI systems.
func JUnit(io.Writer, *snapshot.Snapshot) error { return errors.ErrUnsupported }

// DOT writes the wait-for graph for Graphviz.
func DOT(io.Writer, *snapshot.Snapshot) error { return errors.ErrUnsupported }

// Diff writes what moved between two snapshots.
func Diff(_ io.Writer, _, _ *snapshot.Snapshot, _ Options) error { return errors.ErrUnsupported }
