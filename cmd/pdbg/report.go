package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/symbols"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// load reads a saved snapshot; "-" is standard input.
func load(path string) (s *snapshot.Snapshot, err error) {
	if path == "-" {
		s, err = snapshot.Read(os.Stdin)
	} else {
		s, err = classes.Load(path)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, usagef("%w; save a snapshot with `pdbg dump -o FILE`", err)
	}
	if err != nil {
		return nil, usage(err)
	}
	return s, nil
}

// nameFrames names a snapshot's stripped frames, from the given files and those that their build-ids lead to.
func nameFrames(ctx context.Context, s *snapshot.Snapshot, paths []string) error {
	finder := symbols.NewFinder(s)
	var missed error
	for _, path := range paths {
		if err := finder.Search(path); errors.Is(err, symbols.ErrNoMatch) {
			missed = errors.Join(missed, err)
		} else if err != nil {
			return usagef("--symbols: %w", err)
		}
	}
	if missed = errors.Join(missed, finder.SearchByID(ctx)); missed != nil {
		say("%v", missed)
	}
	if finder.Apply() {
		diagnoseAgain(s)
	}
	return nil
}

func reportCommand() *cobra.Command {
	var format string
	var verbose, replay bool
	var own sources
	var symbolPaths []string
	renderers := map[string]func(io.Writer, *snapshot.Snapshot) error{
		"text": func(w io.Writer, s *snapshot.Snapshot) error {
			return ui.Text(w, s, terminalOptions(os.Stdout, verbose))
		},
		"json":  func(w io.Writer, s *snapshot.Snapshot) error { return s.Write(w) },
		"html":  func(w io.Writer, s *snapshot.Snapshot) error { return ui.HTML(w, s, own...) },
		"junit": ui.JUnit,
		"dot":   ui.DOT,
		"pprof": func(w io.Writer, s *snapshot.Snapshot) error {
			if term.IsTerminal(int(os.Stdout.Fd())) {
				return usagef("pprof's format is binary; send it to a file, as with > job.pb.gz")
			}
			err := ui.Pprof(w, s)
			if errors.Is(err, ui.ErrNoProfile) {
				return usage(err)
			}
			return err
		},
	}
	cmd := &cobra.Command{
		Use:     "report [flags] FILE",
		Short:   "Render a saved snapshot",
		Example: "  pdbg report --format html hang.json > hang.html",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			render := renderers[format]
			if render == nil {
				return usagef("--format %q is not known; use text, json, html, junit, dot or pprof", format)
			}
			s, err := load(args[0])
			if err != nil {
				return err
			}
			if err := nameFrames(cmd.Context(), s, symbolPaths); err != nil {
				return err
			}
			own.apply(s)
			if replay {
				diagnose.Replay(s)
			}
			return buffered(os.Stdout, func(w *bufio.Writer) error { return render(w, s) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "text, json, html, junit, dot or pprof")
	cmd.Flags().BoolVar(&replay, "replay", false, "derive the verdict and findings again from the looks in the file")
	cmd.Flags().StringArrayVar(&symbolPaths, "symbols", nil, "name stripped frames from the unstripped build or debug file at or below `PATH`")
	own.addFlag(cmd)
	addVerboseFlag(cmd, &verbose)
	return cmd
}

func diffCommand() *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "diff [flags] A B",
		Short: "Show what moved between two saved snapshots",
		Args:  cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			a, err := load(args[0])
			if err != nil {
				return err
			}
			b, err := load(args[1])
			if err != nil {
				return err
			}
			return buffered(os.Stdout, func(w *bufio.Writer) error { return ui.Diff(w, a, b, terminalOptions(os.Stdout, verbose)) })
		},
	}
	addVerboseFlag(cmd, &verbose)
	return cmd
}
