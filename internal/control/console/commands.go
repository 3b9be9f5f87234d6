package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/control"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

type action func(c *Console, ctx context.Context, argument string, result *Result) error

type command struct {
	// names are the command's name and its short forms.
	names []string
	// argument is in brackets if it may be left out.
	argument string
	help     string
	run      action
}

func commands() []command {
	return []command{
		{[]string{"focus"}, "[[JOB:]RANKS|all]", "choose the ranks that commands apply to, like 0-3,7", (*Console).setFocus},
		{[]string{"halt"}, "", "stop the ranks", where(control.Halt, 0)},
		{[]string{"continue", "c"}, "", "run to a breakpoint", motion(control.Continue)},
		{[]string{"next", "n"}, "", "run to the next line", motion(control.Next)},
		{[]string{"step", "s"}, "", "the same, but enter the program's functions", motion(control.Step)},
		{[]string{"finish"}, "", "run until the selected frame returns", motion(control.Finish)},
		{[]string{"break", "b"}, "FILE:LINE|FUNCTION [if EXPR]", "set a breakpoint", trap(control.Break)},
		{[]string{"watch"}, "EXPR [if EXPR]", "stop when a number in memory changes", trap(control.Watch)},
		{[]string{"delete", "d"}, "[N]", "delete a breakpoint or watchpoint, or all", (*Console).remove},
		{[]string{"status"}, "", "show where the ranks are, and the breakpoints", (*Console).status},
		{[]string{"bt", "backtrace", "where"}, "", "show the stacks", (*Console).backtrace},
		{[]string{"frame", "f"}, "N", "select a frame of the stack", where(control.SelectFrame, 1)},
		{[]string{"up"}, "[N]", "select the caller", where(control.Up, 1)},
		{[]string{"down"}, "[N]", "select the callee", where(control.Up, -1)},
		{[]string{"threads"}, "", "list the threads", (*Console).threads},
		{[]string{"thread"}, "N", "select a thread", where(control.SelectThread, 1)},
		{[]string{"print", "p"}, "EXPR", "show a value on each rank", values(control.Print)},
		{[]string{"locals"}, "", "show the selected frame's variables", values(control.Locals)},
		{[]string{"queues"}, "", "show each rank's call and messages", (*Console).queues},
		{[]string{"detach"}, "", "delete the ranks' breakpoints and let them run free", (*Console).detach},
		{[]string{"help", "?"}, "", "show this list", func(_ *Console, _ context.Context, _ string, result *Result) error {
			result.Lines = Help()
			return nil
		}},
	}
}

// Help lists the commands.
func Help() []string {
	var lines []string
	for _, cmd := range commands() {
		form := strings.TrimSpace(strings.Join(cmd.names[:min(2, len(cmd.names))], ", ") + " " + cmd.argument)
		if len(form) > 24 {
			lines, form = append(lines, "  "+form), ""
		}
		lines = append(lines, fmt.Sprintf("  %-24s %s", form, cmd.help))
	}
	return lines
}

func parse(line string) (cmd command, argument string, err error) {
	name, argument, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(line, "\t", " ")), " ")
	argument = strings.TrimSpace(argument)
	all := commands()
	i := slices.IndexFunc(all, func(cmd command) bool { return slices.Contains(cmd.names, name) })
	if i < 0 {
		return cmd, "", fmt.Errorf("%q is not a command; `help` lists them", name)
	}
	cmd = all[i]
	n, notNumber := strconv.Atoi(argument)
	missing := argument == "" && cmd.argument != "" && cmd.argument[0] != '['
	malformed := argument != "" && (cmd.argument == "" || (strings.Trim(cmd.argument, "[]") == "N" && (notNumber != nil || n < 0)))
	if missing || malformed {
		err = fmt.Errorf("the form is: %s", strings.TrimSpace(cmd.names[0]+" "+cmd.argument))
	}
	return cmd, argument, err
}

// where is a command that takes a number, 1 by default, and answers with the
// ranks' places.
func where(op control.Op, sign int) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		n, err := strconv.Atoi(argument)
		if err != nil {
			n = 1
		}
		err = c.ask(ctx, control.Request{Op: op, Number: sign * n}, result)
		result.list(place)
		return err
	}
}

func trap(op control.Op) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		text, condition, _ := strings.Cut(argument, " if ")
		err := c.ask(ctx, control.Request{Op: op, Number: c.numbered + 1, Text: strings.TrimSpace(text), Condition: strings.TrimSpace(condition)}, result)
		var set []int
		for _, r := range result.Replies {
			if r.Error == "" && r.State != control.Exited {
				set = append(set, r.Rank)
				if len(r.Frames) == 1 && r.Frames[0].File != "" {
					text = wording.Line(r.Frames[0].File, r.Frames[0].Line)
				}
			}
		}
		if set == nil {
			return err
		}
		c.numbered++
		b := breakpoint{c.numbered, c.job, snapshot.NewRankSet(set...), fmt.Sprintf("Breakpoint %d at %s", c.numbered, text)}
		if op == control.Watch {
			b.text = fmt.Sprintf("Watchpoint %d on %s", c.numbered, text)
		}
		if condition != "" {
			b.text += " if " + condition
		}
		c.breakpoints = append(c.breakpoints, b)
		result.printf("%s, on %s.", b.text, wording.Ranks(b.ranks))
		return err
	}
}

// forget removes the focused ranks from a breakpoint, or from all if number is 0.
func (c *Console) forget(number int) {
	for i := range c.breakpoints {
		if b := &c.breakpoints[i]; b.job == c.job && (number == 0 || number == b.number) {
			b.ranks = b.ranks.Minus(c.focus)
		}
	}
	c.breakpoints = slices.DeleteFunc(c.breakpoints, func(b breakpoint) bool { return b.ranks.IsZero() })
}

func (c *Console) remove(ctx context.Context, argument string, result *Result) error {
	number, _ := strconv.Atoi(argument) // 0 if there is none
	if argument != "" && !slices.ContainsFunc(c.breakpoints, func(b breakpoint) bool { return b.number == number }) {
		return fmt.Errorf("there is no breakpoint %d; `status` lists them", number)
	}
	c.forget(number)
	result.printf("Deleted on %s.", wording.Ranks(c.focus))
	return c.ask(ctx, control.Request{Op: control.Delete, Number: number}, result)
}

func (c *Console) detach(ctx context.Context, _ string, result *Result) error {
	c.forget(0)
	err := c.ask(ctx, control.Request{Op: control.Detach}, result)
	result.list(place)
	return err
}

func (c *Console) status(ctx context.Context, _ string, result *Result) error {
	err := c.ask(ctx, control.Request{Op: control.Status}, result)
	result.list(place)
	for _, b := range c.breakpoints {
		result.printf("%s, on %s.", b.text, wording.Ranks(b.ranks))
	}
	return err
}

func (c *Console) backtrace(ctx context.Context, _ string, result *Result) error {
	err := c.ask(ctx, control.Request{Op: control.Backtrace}, result)
	// Ranks that wait in one call are rarely at the same spot inside the library.
	result.list(func(r *control.Reply) string {
		lines := []string{""}
		own := slices.IndexFunc(r.Frames, func(f snapshot.Frame) bool { return f.Origin == snapshot.OriginProgram })
		end := len(r.Frames)
		for own >= 0 && end > r.FrameNumber+1 && r.Frames[end-1].Origin != snapshot.OriginProgram {
			end--
		}
		for i := max(0, min(own-1, r.FrameNumber)); i < end; i++ {
			lines = append(lines, fmt.Sprintf("%s #%-2d %s", mark(i == r.FrameNumber), i, frame(r.Frames[i])))
		}
		return strings.Join(lines, "\n")
	})
	return err
}

func (c *Console) threads(ctx context.Context, _ string, result *Result) error {
	err := c.ask(ctx, control.Request{Op: control.Threads}, result)
	result.list(func(r *control.Reply) string {
		lines := []string{""}
		for i, t := range r.Threads {
			lines = append(lines, fmt.Sprintf("%s thread %d  %s", mark(t.Selected), i, frame(t.Frame)))
		}
		return strings.Join(lines, "\n")
	})
	return err
}

func mark(selected bool) string {
	if selected {
		return "=>"
	}
	return "  "
}

func values(op control.Op) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		err := c.ask(ctx, control.Request{Op: op, Text: argument}, result)
		result.values()
		if len(result.Lines) == 0 && err == nil {
			result.printf("The frame has no variables.")
		}
		return err
	}
}
