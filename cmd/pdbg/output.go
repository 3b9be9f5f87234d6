package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// output is how a command hands over its snapshot.
type output struct {
	json    bool
	verbose bool
	locals  bool
	file    string
}

func (o *output) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.json, "json", false, "print the snapshot as JSON instead of a report")
	cmd.Flags().StringVarP(&o.file, "output", "o", "", "save the snapshot in `FILE` (.json or .json.zst)")
	cmd.Flags().BoolVar(&o.locals, "locals", false, "put the values of the program's variables in the snapshot too; otherwise they are only in the report")
	addVerboseFlag(cmd, &o.verbose)
}

// shared returns a snapshot as it is saved.
func (o *output) shared(s *snapshot.Snapshot) *snapshot.Snapshot {
	if o.locals {
		return s
	}
	return s.WithoutData()
}

func addVerboseFlag(cmd *cobra.Command, verbose *bool) {
	cmd.Flags().BoolVarP(verbose, "verbose", "v", false, "show every rank, queue entry and frame")
}

// check fails now, not after hours of watching, if the file cannot be written.
func (o *output) check() error {
	if o.file == "" {
		return nil
	}
	where := filepath.Dir(o.file)
	if info, err := os.Stat(o.file); err == nil && info.IsDir() {
		return usagef("%s is a folder; give -o the name of a file", o.file)
	} else if err == nil && !info.Mode().IsRegular() {
		where = o.file
	}
	if err := unix.Access(where, unix.W_OK); err != nil {
		return usagef("cannot write %s: %s: %w; give -o a file in a folder that you can write to", o.file, where, err)
	}
	return nil
}

func (o *output) save(s *snapshot.Snapshot) error {
	if o.file == "" {
		return nil
	}
	return o.shared(s).Save(o.file)
}

// print writes the report, or the JSON.
func (o *output) print(to *os.File, s *snapshot.Snapshot) error {
	return buffered(to, func(w *bufio.Writer) error {
		if o.json {
			return o.shared(s).Write(w)
		}
		return ui.Text(w, s, terminalOptions(to, o.verbose))
	})
}

// finish saves and prints a snapshot, and returns its verdict as an exit code.
// If one of the two fails, the other is still done.
func (o *output) finish(s *snapshot.Snapshot) error {
	if err := errors.Join(o.save(s), o.print(os.Stdout, s)); err != nil {
		return err
	}
	return exitError{code: verdictCode(s.Verdict)}
}

func buffered(to *os.File, write func(*bufio.Writer) error) error {
	w := bufio.NewWriterSize(to, 64<<10)
	err := write(w)
	if err == nil {
		err = w.Flush()
	}
	if err != nil {
		return fmt.Errorf("cannot print the report: %w", err)
	}
	return nil
}

func terminalOptions(to *os.File, verbose bool) ui.Options {
	options := ui.Options{Verbose: verbose}
	if fd := int(to.Fd()); term.IsTerminal(fd) {
		options.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		options.Width, _, _ = term.GetSize(fd)
	}
	return options
}
