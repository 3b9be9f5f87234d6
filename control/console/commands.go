package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control"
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
		{[]string{"until", "u"}, "[FILE:LINE]", "run past the end of a loop, or to a place", motion(control.Until)},
		{[]string{"break", "b"}, "FILE:LINE|FUNCTION [if EXPR]", "set a breakpoint; -pending first waits for its library", trap(control.Request{Op: control.Break})},
		{[]string{"tbreak"}, "FILE:LINE|FUNCTION [if EXPR]", "the same, for one stop", trap(control.Request{Op: control.Break, Temporary: true})},
		{[]string{"log"}, `FILE:LINE|FUNCTION "TEXT {EXPR}" [if EXPR]`, "print there, and go on", (*Console).logPoint},
		{[]string{"catch"}, "throw", "stop where C++ throws an exception", (*Console).catch},
		{[]string{"watch"}, "EXPR [if EXPR]", "stop when a number in memory changes", trap(control.Request{Op: control.Watch})},
		{[]string{"disable"}, "[N]", "turn off a breakpoint or watchpoint, or all", enable(control.Disable)},
		{[]string{"enable"}, "[N]", "turn it on again", enable(control.Enable)},
		{[]string{"delete", "d"}, "[N]", "delete a breakpoint or watchpoint, or all", (*Console).remove},
		{[]string{"status"}, "", "show where the ranks are, and the breakpoints", (*Console).status},
		{[]string{"bt", "backtrace", "where"}, "", "show the stacks", (*Console).backtrace},
		{[]string{"frame", "f"}, "N", "select a frame of the stack", where(control.SelectFrame, 1)},
		{[]string{"up"}, "[N]", "select the caller", where(control.Up, 1)},
		{[]string{"down"}, "[N]", "select the callee", where(control.Up, -1)},
		{[]string{"threads"}, "", "list the threads", (*Console).threads},
		{[]string{"thread"}, "N", "select a thread", where(control.SelectThread, 1)},
		{[]string{"list", "l"}, "[N]", "show the source here, or around line N", (*Console).list},
		{[]string{"print", "p"}, "EXPR", "show a value on each rank, and where they differ", values(control.Request{Op: control.Print})},
		{[]string{"print/x", "p/x"}, "EXPR", "the same, in hexadecimal", values(control.Request{Op: control.Print, Hex: true})},
		{[]string{"locals"}, "", "show the selected frame's variables", values(control.Request{Op: control.Locals})},
		{[]string{"x"}, "EXPR", "show memory; x/8fg gives a count, a format and a size", inWords(control.Examine, "\n")},
		{[]string{"info"}, "locals|threads|breakpoints", "gdb's spelling of locals, threads and status", nil},
		{[]string{"stats"}, "EXPR", "show an array's minimum, maximum, mean and first NaN", (*Console).stats},
		{[]string{"plot"}, "EXPR", "draw an array as a line or a heat map", (*Console).draw},
		{[]string{"save"}, "EXPR FILE", "write an array as .npy or .csv, a file for each rank", (*Console).save},
		{[]string{"ptype", "whatis"}, "EXPR|TYPE", "show a type and its members", inWords(control.Describe, "")},
		{[]string{"set"}, "var NAME = EXPR", "change a number", values(control.Request{Op: control.Assign})},
		{[]string{"display"}, "[EXPR]", "print a value at every stop", (*Console).display},
		{[]string{"undisplay"}, "[N]", "end a display, or all", (*Console).undisplay},
		{[]string{"gdb"}, "RANK [DEBUGGER…]", "hand a rank to another debugger, until that ends", (*Console).lend},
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

// infos are the commands that gdb's info stands for. A frame's arguments are among its locals.
var infos = map[string]string{
	"locals": "locals", "args": "locals", "threads": "threads", "stack": "bt",
	"breakpoints": "status", "break": "status", "b": "status", "watchpoints": "status", "display": "display",
}

func parse(line string) (cmd command, argument string, err error) {
	name, argument, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(line, "\t", " ")), " ")
	argument = strings.TrimSpace(argument)
	if format, isExamine := strings.CutPrefix(name, "x/"); isExamine {
		name, argument = "x", "/"+format+" "+argument
	} else if name == "info" && infos[argument] != "" {
		name, argument = infos[argument], ""
	}
	all := commands()
	i := slices.IndexFunc(all, func(cmd command) bool { return slices.Contains(cmd.names, name) })
	if i < 0 {
		return cmd, "", fmt.Errorf("%q is not a command; `help` lists them", name)
	}
	cmd = all[i]
	n, notNumber := strconv.Atoi(argument)
	missing := argument == "" && cmd.argument != "" && cmd.argument[0] != '['
	malformed := argument != "" && (cmd.argument == "" || (strings.Trim(cmd.argument, "[]") == "N" && (notNumber != nil || n < 0)))
	if missing || malformed || cmd.run == nil {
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
		result.list(func(r *control.Reply) string {
			if running(*r) && r.Frame != nil {
				return "in " + frame(*r.Frame) + "  (not stopped)"
			}
			return place(r)
		})
		return err
	}
}

func (c *Console) logPoint(ctx context.Context, argument string, result *Result) error {
	place, rest, _ := strings.Cut(argument, `"`)
	end := strings.LastIndexByte(rest, '"')
	if before, _, conditional := strings.Cut(rest, `" if `); conditional {
		end = len(before)
	}
	if end <= 0 {
		return errors.New(`give a place and a text, as in: log solver.c:88 "step {step}: {residual}"`)
	}
	return trap(control.Request{Op: control.Break, Message: rest[:end]})(c, ctx, place+rest[end+1:], result)
}

func (c *Console) catch(ctx context.Context, argument string, result *Result) error {
	event, rest, _ := strings.Cut(argument, " ")
	if event != "throw" {
		return errors.New("the form is: catch throw. Fatal signals and MPI's aborts are always caught")
	}
	return trap(control.Request{Op: control.Break})(c, ctx, "__cxa_throw "+rest, result)
}

func trap(like control.Request) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		request, op := like, like.Op
		text, condition, _ := strings.Cut(argument, " if ")
		if op == control.Break {
			text, request.Pending = strings.CutPrefix(text, "-pending ")
		}
		text = strings.TrimSpace(text)
		request.Number, request.Text, request.Condition = c.numbered+1, text, strings.TrimSpace(condition)
		err := c.ask(ctx, request, result)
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
		b := breakpoint{c.numbered, c.job, snapshot.NewRankSet(set...), fmt.Sprintf("Breakpoint %d at %s", c.numbered, text), request.Temporary, false}
		switch {
		case op == control.Watch:
			b.text = fmt.Sprintf("Watchpoint %d on %s", c.numbered, text)
		case request.Message != "":
			b.text = fmt.Sprintf("Log point %d at %s", c.numbered, text)
		}
		if op == control.Break && !slices.ContainsFunc(result.Replies, func(r control.Reply) bool { return len(r.Frames) > 0 }) {
			b.text += " (once a library with that code is loaded)"
		}
		if condition != "" {
			b.text += " if " + condition
		}
		c.breakpoints = append(c.breakpoints, b)
		result.printf("%s, on %s.", b.text, wording.Ranks(b.ranks))
		for _, g := range fold(result.Replies, func(r *control.Reply) string { return r.Note }) {
			result.printf("%s", g.Text)
		}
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

// forgetSpent removes from temporary breakpoints the ranks that stand at them.
func (c *Console) forgetSpent(replies []control.Reply) {
	for i := range c.breakpoints {
		b := &c.breakpoints[i]
		for _, r := range replies {
			if b.temporary && r.Reason == fmt.Sprint("breakpoint ", b.number) {
				b.ranks = b.ranks.Minus(snapshot.NewRankSet(r.Rank))
			}
		}
	}
	c.breakpoints = slices.DeleteFunc(c.breakpoints, func(b breakpoint) bool { return b.ranks.IsZero() })
}

// numberOf reads a breakpoint's number, which is 0 if none is given.
func (c *Console) numberOf(argument string) (int, error) {
	number, _ := strconv.Atoi(argument)
	if argument != "" && !slices.ContainsFunc(c.breakpoints, func(b breakpoint) bool { return b.number == number }) {
		return 0, fmt.Errorf("there is no breakpoint %d; `status` lists them", number)
	}
	return number, nil
}

func enable(op control.Op) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		number, err := c.numberOf(argument)
		if err != nil {
			return err
		}
		for i := range c.breakpoints {
			if b := &c.breakpoints[i]; (number == 0 || number == b.number) && (op == control.Enable || b.ranks.Minus(c.focus).IsZero()) {
				b.disabled = op == control.Disable
			}
		}
		result.printf("%s on %s.", map[control.Op]string{control.Enable: "Enabled", control.Disable: "Disabled"}[op], wording.Ranks(c.focus))
		return c.ask(ctx, control.Request{Op: op, Number: number}, result)
	}
}

func (c *Console) remove(ctx context.Context, argument string, result *Result) error {
	number, err := c.numberOf(argument)
	if err != nil {
		return err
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
		if b.disabled {
			b.text += " (disabled)"
		}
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
