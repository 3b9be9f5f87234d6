package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/base/version"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

func doctorCommand() *cobra.Command {
	var (
		target    targetFlags
		calibrate bool
		mpicc     string
	)
	cmd := &cobra.Command{
		Use:   "doctor [flags] [TARGET]",
		Short: "Say what pdbg can and cannot see here, and how to fix that",
		Long: `Doctor checks this machine and then a job: TARGET, or else your only running one.
It exits 0 once it has said what it found.

With --calibrate the arguments are a launcher's command, such as mpirun -n 2.
Doctor runs small jobs with it, to learn the layout of a library it does not know.
With one rank on each of two nodes it also tests itself on Slingshot, EFA or PSM3,
where it proves nothing until that has passed. Attach the output to a bug report.`,
		RunE: func(cmd *cobra.Command, targets []string) error {
			c := checklist{os.Stdout}
			if calibrate {
				return c.calibrate(cmd.Context(), &target, mpicc, targets)
			}
			if err := cobra.MaximumNArgs(1)(cmd, targets); err != nil {
				return usage(err)
			}
			c.machine()
			return c.jobs(cmd.Context(), &target, targets)
		},
	}
	target.addFlags(cmd)
	cmd.Flags().BoolVar(&calibrate, "calibrate", false, "learn the layout of the launcher's MPI library, and test pdbg on its network")
	addCompilerFlag(cmd, &mpicc)
	return cmd
}

// checklist prints the outcome of each check.
type checklist struct{ w io.Writer }

func (c checklist) line(mark, format string, args ...any) {
	fmt.Fprintf(c.w, "  %-5s %s\n", mark, safetext.Line(fmt.Sprintf(format, args...)))
}

func (c checklist) ok(format string, args ...any)      { c.line("ok", format, args...) }
func (c checklist) limit(format string, args ...any)   { c.line("limit", format, args...) }
func (c checklist) problem(format string, args ...any) { c.line("FAIL", format, args...) }

func (c checklist) machine() {
	var uname unix.Utsname
	_ = unix.Uname(&uname) // it cannot fail
	fmt.Fprintf(c.w, "pdbg %s on %s, Linux %s\n", version.String(), safetext.Line(unix.ByteSliceToString(uname.Nodename[:])), unix.ByteSliceToString(uname.Release[:]))

	if err := tryLook(); err != nil {
		c.problem("pdbg cannot look at a process of its own: %v", err)
	} else {
		c.ok("ptrace: stopped, read and unwound a child process")
	}
	switch scope := attach.YamaScope(); {
	case scope == 0 || (scope < 3 && os.Geteuid() == 0):
		c.ok("Yama: pdbg may attach to jobs that it did not start")
	case scope == 1:
		c.limit("Yama: kernel.yama.ptrace_scope is 1, so a process may trace only its descendants, and those that permit it. Start jobs with `pdbg run -- mpirun …`, or ask for `sysctl kernel.yama.ptrace_scope=0`")
	default:
		c.problem("Yama: kernel.yama.ptrace_scope is %d, which keeps you from tracing. Ask for 0 or 1, or use `pdbg cores`", scope)
	}
	var launchers []string
	for _, name := range []string{"mpirun", "mpiexec", "srun"} {
		if path, err := exec.LookPath(name); err == nil {
			launchers = append(launchers, path)
		}
	}
	if launchers == nil {
		c.limit("no mpirun, mpiexec or srun is on PATH; pdbg needs one only to start jobs")
	} else {
		c.ok("launchers: %s", strings.Join(launchers, ", "))
	}
	if limit := (unix.Rlimit{}); unix.Getrlimit(unix.RLIMIT_CORE, &limit) == nil && limit.Cur == 0 {
		c.limit("core files are off; for `pdbg cores`, start jobs after `ulimit -c unlimited`")
	}
}

// tryLook takes a real look at a child process.
func tryLook() error {
	child := exec.Command("sleep", "30")
	if err := child.Start(); err != nil {
		return err
	}
	defer func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	}()
	p, err := attach.Open(child.Process.Pid)
	if err == nil {
		err = p.Readable()
	}
	if err != nil {
		return err
	}
	view, err := p.Look(func(*attach.View) {})
	if err != nil {
		return err
	}
	return view.Unstopped
}

func (c checklist) jobs(ctx context.Context, target *targetFlags, targets []string) error {
	session, err := target.open(ctx, targets)
	if errors.Is(err, agent.ErrNoJob) && len(targets) == 0 {
		fmt.Fprintf(c.w, "\nNo job was checked: %s\n", safetext.Line(err.Error()))
		return nil
	} else if err != nil {
		return err
	}
	defer session.Close()
	snap, err := session.Diagnose(ctx, false)
	if err != nil {
		fmt.Fprintln(c.w, "\nThe job")
		c.problem("%v", err)
		return nil
	}
	for i := range snap.Jobs {
		c.job(&snap.Jobs[i])
		c.slowness(snap.Jobs[i].ID, snap.Warnings)
	}
	return nil
}

func (c checklist) job(job *snapshot.Job) {
	fmt.Fprintf(c.w, "\nJob %s\n", safetext.Line(strings.TrimSuffix(job.ID+", "+job.MPI, ", ")))
	c.ok("%d ranks, found through %s", job.Size, job.Source)
	if commlib.Singletons(job) {
		c.problem("wrong-launcher: each process is rank 0 of a world of 1; start the program with the mpirun of its own MPI")
	}
	for _, note := range job.Notes {
		c.limit("%s", note)
	}
	type outcome struct{ mark, text string }
	var order []outcome
	ranks := map[outcome][]int{}
	for i := range job.Len() {
		r := job.At(i)
		add := func(mark, text string) {
			o := outcome{mark, text}
			if ranks[o] == nil {
				order = append(order, o)
			}
			ranks[o] = append(ranks[o], r.Rank)
		}
		if r.Error != "" {
			add("FAIL", r.Error)
		}
		if len(r.Threads) > 0 {
			add(stackOutcome(job, r))
		}
		switch q := r.Queues; {
		case q.Coverage == snapshot.CoverageComplete:
			add("ok", fmt.Sprintf("all three queues of the %s engine (layout from %s)", q.Engine, q.Layout))
		case q.Coverage == snapshot.CoveragePartial:
			add("limit", fmt.Sprintf("part of the queues of the %s engine: %s", q.Engine, q.Note))
		case q.Note != r.Error:
			add("FAIL", "no queues: "+q.Note)
		}
	}
	for _, o := range order {
		c.line(o.mark, "ranks %v: %s", snapshot.NewRankSet(ranks[o]...), o.text)
	}
}

// slowness repeats the warnings of what slows a job down.
func (c checklist) slowness(job string, warnings []snapshot.Finding) {
	for _, w := range warnings {
		if w.Job == job && (w.Kind == snapshot.Placement || w.Kind == snapshot.MemoryPressure || w.Kind == snapshot.SlowNetwork) {
			text := w.Summary
			if len(w.Evidence) > 0 {
				text += " " + wording.Capital(w.Evidence[0].Text) + "."
			}
			c.line("slow", "%s: %s", w.Kind, strings.TrimSpace(text+" "+w.Advice))
		}
	}
}

func stackOutcome(job *snapshot.Job, r *snapshot.Rank) (mark, text string) {
	main := &r.Threads[0]
	if main.Error != "" {
		return "limit", main.Error
	}
	named := false
	for _, f := range job.Frames(main) {
		if f.Origin == snapshot.OriginProgram && f.Line > 0 {
			return "ok", "stacks, with source lines"
		}
		named = named || (f.Origin == snapshot.OriginProgram && f.Function != "")
	}
	if named {
		return "limit", "stacks with function names but no source lines; compile the program with -g"
	}
	return "limit", "stacks without the program's function names; compile it with -g and do not strip it"
}
