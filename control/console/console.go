// Package console is the debugger's command language, for the terminal screens
// and for scripts: it sends commands to sets of ranks and folds their answers.
package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// Backend is the jobs that a console works on.
type Backend interface {
	Control(ctx context.Context, request control.Request) ([]control.Reply, error)
	// Diagnose looks until it has a verdict, or just once.
	Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error)
}

// Console runs commands, one at a time.
type Console struct {
	// Timeout bounds the wait for ranks to stop; 0 is no bound.
	Timeout time.Duration
	// RunInTerminal, if set, runs another debugger until it ends.
	RunInTerminal func(argv []string) error

	backend Backend

	// sizes are those of the jobs, which are unknown before the first command.
	jobs  []string
	sizes map[string]int
	job   string
	focus snapshot.RankSet

	breakpoints []breakpoint
	numbered    int
	displays    []string
	// logged is what log points have printed and no result has shown yet.
	logged []string
	// failures has, by rank, the stop at which the job was last held.
	failures map[int]int
}

type breakpoint struct {
	number              int
	job                 string
	ranks               snapshot.RankSet
	text                string
	temporary, disabled bool
}

// New returns a console whose focus is all ranks of the first job.
func New(backend Backend) *Console { return &Console{backend: backend, failures: map[int]int{}} }

// Result is what one command gave.
type Result struct {
	Command string `json:"command"`
	// Error is set if the command failed, on all ranks or on some.
	Error string `json:"error,omitempty"`
	// Lines are the answer for people. They are not escaped.
	Lines []string `json:"lines"`
	// Replies has one entry for each rank that was asked.
	Replies []control.Reply `json:"replies,omitempty"`
	// Snapshot is the answer to queues.
	Snapshot *snapshot.Snapshot `json:"snapshot,omitempty"`
}

func (r *Result) printf(format string, args ...any) {
	r.Lines = append(r.Lines, fmt.Sprintf(format, args...))
}

// Place returns the selected frame of the first rank that has failed, or else stopped.
func (r *Result) Place() snapshot.Frame {
	if i := slices.IndexFunc(r.Replies, hasFailed); i >= 0 && r.Replies[i].Frame != nil {
		return *r.Replies[i].Frame
	}
	for _, reply := range r.Replies {
		if reply.State == control.Stopped && reply.Frame != nil {
			return *reply.Frame
		}
	}
	return snapshot.Frame{}
}

// Split returns the commands of a script, which has ";" or a new line between them.
func Split(script string) []string {
	var commands []string
	// A semicolon can only be part of a command as a character constant.
	for part := range strings.FieldsFuncSeq(strings.ReplaceAll(script, "';'", "59"), func(r rune) bool { return r == ';' || r == '\n' }) {
		part = strings.TrimSpace(part)
		if part != "" {
			commands = append(commands, part)
		}
	}
	return commands
}

// Check reports what is wrong with the form of a command.
func Check(line string) error {
	_, _, err := parse(line)
	return err
}

// IsCommand reports whether a line is a well-formed command, and not a short form
// of one that is more likely to be a variable's name.
func IsCommand(line string) bool {
	first, _, _ := strings.Cut(line, ";")
	name, argument, _ := strings.Cut(strings.TrimSpace(first), " ")
	cmd, _, err := parse(first)
	if name == "x" || name == "info" { // as in "x + 1"
		return name == "info" && err == nil
	}
	return cmd.names != nil && (len(name) > 1 || (err == nil && argument != ""))
}

// Waits reports whether a command waits for ranks to stop, which may take long.
func Waits(line string) bool {
	cmd, _, err := parse(line)
	return err == nil && control.Op(cmd.names[0]).Moves()
}

// Run runs one command. If ctx ends while ranks are on their way, they go on.
func (c *Console) Run(ctx context.Context, line string) Result {
	result := Result{Command: line, Lines: []string{}}
	cmd, argument, err := parse(line)
	if err == nil {
		err = c.learnJobs(ctx)
	}
	if err == nil {
		err = cmd.run(c, ctx, argument, &result)
	}
	if err != nil {
		result.Error = err.Error()
	}
	result.Lines, c.logged = append(append([]string{}, c.logged...), result.Lines...), nil
	return result
}

func (c *Console) learnJobs(ctx context.Context) error {
	if c.jobs != nil {
		return nil
	}
	s, err := c.backend.Diagnose(ctx, true)
	if err != nil {
		return err
	}
	if len(s.Jobs) == 0 {
		return errors.New("no job has started yet")
	}
	c.sizes = map[string]int{}
	for _, job := range s.Jobs {
		c.jobs, c.sizes[job.ID] = append(c.jobs, job.ID), job.Len()
	}
	c.job, c.focus = c.jobs[0], snapshot.RankRange(0, s.Jobs[0].Len())
	if s.Jobs[0].Source == snapshot.SourceCore { // some ranks may have left no core file
		c.focus = classes.TableOf(&s.Jobs[0]).Where(func(c *classes.Class) bool { return c.HasProcess })
	}
	return nil
}

// ask sends a request to the focus and keeps the replies in the result. It
// fails if any rank does.
func (c *Console) ask(ctx context.Context, request control.Request, result *Result) (err error) {
	request.Job, request.Ranks = c.job, c.focus
	result.Replies, err = c.control(ctx, request)
	if err != nil {
		return err
	}
	var failures []string
	for _, g := range fold(result.Replies, func(r *control.Reply) string {
		if r.State == control.Exited && r.Error == "" && !slices.Contains([]control.Op{control.Status, control.Detach, control.Delete, control.Continue, control.Halt}, request.Op) {
			return "it has ended"
		}
		return r.Error
	}) {
		failures = append(failures, wording.Ranks(g.Ranks)+": "+g.Text)
	}
	if len(result.Replies) < c.focus.Len() {
		failures = append(failures, fmt.Sprintf("%s of the focus cannot be controlled from here", wording.Count(c.focus.Len()-len(result.Replies), "rank")))
	}
	if failures != nil {
		return errors.New(strings.Join(failures[:min(len(failures), mostGroups)], "; "))
	}
	return nil
}

// Guard takes control of the ranks and lets them run on, so that a failure stops them.
func (c *Console) Guard(ctx context.Context) error {
	err := c.learnJobs(ctx)
	if err == nil {
		_, err = c.control(ctx, control.Request{Op: control.Guard, Job: c.job, Ranks: snapshot.RankRange(0, c.sizes[c.job])})
	}
	return err
}

func (c *Console) setFocus(_ context.Context, argument string, result *Result) error {
	job, set := c.job, argument
	if colon := strings.LastIndexByte(argument, ':'); colon >= 0 {
		job, set = argument[:colon], argument[colon+1:]
		if n, err := strconv.Atoi(job); err == nil && c.sizes[job] == 0 && n >= 1 && n <= len(c.jobs) {
			job = c.jobs[n-1]
		}
	}
	size, known := c.sizes[job]
	if !known {
		return fmt.Errorf("there is no job %s; there is %s", job, wording.List(c.jobs, 4))
	}
	ranks, err := snapshot.ParseRankSet(set)
	switch {
	case argument == "":
		ranks = c.focus
	case set == "all":
		ranks = snapshot.RankRange(0, size)
	case err != nil:
		return err
	case ranks.IsZero() || ranks.Max() >= size:
		return fmt.Errorf("the job has ranks 0 to %d", size-1)
	}
	c.job, c.focus = job, ranks
	result.printf("The focus is %s.", wording.Ranks(ranks))
	return nil
}
