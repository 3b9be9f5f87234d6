package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// values is a command that answers with values, folded across the ranks.
func values(request control.Request) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		request := request
		request.Text = argument
		if request.Op == control.Assign {
			request.Text = strings.TrimPrefix(strings.TrimPrefix(argument, "variable "), "var ")
		}
		err := c.ask(ctx, request, result)
		result.values()
		if request.Op == control.Print {
			c.differences(ctx, request, result)
			if slices.ContainsFunc(result.Replies, func(r control.Reply) bool { return len(r.Values) == 1 && isCut(r.Values[0]) }) {
				result.table("  ", fold(result.Replies, statistics))
			}
		}
		if len(result.Lines) == 0 && err == nil {
			result.printf("The frame has no variables.")
		}
		return err
	}
}

func isCut(v control.Value) bool { return strings.Contains(v.Text, " in all}") }

func statistics(r *control.Reply) string {
	if len(r.Values) != 1 || r.Values[0].Statistics == nil {
		return ""
	}
	s := r.Values[0].Statistics
	text := fmt.Sprintf("min %.9g, max %.9g, mean %.9g", s.Min, s.Max, s.Mean)
	if s.NotFinite == s.Count {
		text = "none finite"
	}
	if s.NotFinite > 0 {
		text += fmt.Sprintf("; %d of %d not finite, first %s at %s%s", s.NotFinite, s.Count, s.First, s.FirstAt, Outlier)
	}
	return text
}

func (c *Console) stats(ctx context.Context, argument string, result *Result) error {
	err := c.ask(ctx, control.Request{Op: control.Print, Text: argument}, result)
	if result.list(statistics); err == nil && len(result.Lines) == 0 {
		return errors.New("that is no readable array of real numbers or integers; for a pointer give a range, as in p[0:100]")
	}
	return err
}

// differences says where the values that are too long to compare by eye differ
// from that of the most ranks. Only digests and the differing parts are fetched.
func (c *Console) differences(ctx context.Context, request control.Request, result *Result) {
	const mostCompared, short = 3, 40
	groups := fold(result.Replies, func(r *control.Reply) string {
		if len(r.Values) != 1 || r.Values[0].Children == 0 || len(r.Values[0].Text) < short {
			return ""
		}
		return r.Values[0].Digest
	})
	// On a tie, ranks without a NaN are the ones to compare with.
	weight := func(g Group) int {
		i := slices.IndexFunc(result.Replies, func(r control.Reply) bool { return r.Rank == g.Ranks.Min() })
		if s := result.Replies[i].Values[0].Statistics; s != nil && s.NotFinite > 0 {
			return 2*g.Ranks.Len() - 1
		}
		return 2 * g.Ranks.Len()
	}
	groups = groups[:min(len(groups), 1000)]
	slices.SortStableFunc(groups, func(a, b Group) int { return weight(b) - weight(a) })
	for i := len(groups) - 1; i > 0 && i >= len(groups)-mostCompared; i-- {
		d := comparison{c: c, request: request, ranks: [2]int{groups[0].Ranks.Min(), groups[i].Ranks.Min()}}
		name := request.Text
		if d.selector = "."; strings.HasPrefix(strings.ToLower(filepath.Ext(result.Place().File)), ".f") {
			d.selector = "%"
		} else if strings.HasPrefix(name, "*") || strings.Contains(name, "@") {
			name = "(" + name + ")"
		}
		d.search(ctx, nil, name, 0, 1<<60)
		for _, found := range d.found[:min(len(d.found), mostDifferences)] {
			result.printf("  %s is %s on %s, but %s on %s", found.name, found.texts[1], wording.Ranks(groups[i].Ranks), found.texts[0], wording.Ranks(groups[0].Ranks))
		}
		if len(d.found) > mostDifferences {
			result.printf("  ... and more differ on %s", wording.Ranks(groups[i].Ranks))
		}
	}
}

const mostDifferences, fanOut = 3, 64

// comparison finds the first parts in which two ranks' values differ.
type comparison struct {
	c       *Console
	request control.Request
	ranks   [2]int
	// selector is what the language puts before a member's name.
	selector string
	found    []difference
}

type difference struct {
	name  string
	texts [2]string
}

func (d *comparison) ask(ctx context.Context, op control.Op, path []int64, from, count int64) (both [2][]control.Value) {
	request := d.request
	request.Op, request.Path, request.From, request.Count, request.Number = op, path, from, count, fanOut
	request.Job, request.Ranks = d.c.job, snapshot.NewRankSet(d.ranks[:]...)
	replies, _ := d.c.control(ctx, request) // without them, no place is named
	for _, r := range replies {
		both[slices.Index(d.ranks[:], r.Rank)] = r.Values
	}
	return both
}

func (d *comparison) search(ctx context.Context, path []int64, name string, from, count int64) {
	if count > fanOut {
		runs := d.ask(ctx, control.Blocks, path, from, count)
		var lengths [2]int64
		for i := range runs {
			for _, run := range runs[i] {
				lengths[i] += run.Children
			}
		}
		if lengths[0] != lengths[1] {
			d.found = append(d.found, difference{"the length of " + name, [2]string{fmt.Sprint(lengths[0]), fmt.Sprint(lengths[1])}})
			return
		}
		if count = lengths[0]; count > fanOut {
			for i := 0; i < len(runs[0]) && len(d.found) <= mostDifferences; from, i = from+runs[0][i].Children, i+1 {
				if runs[0][i].Digest != runs[1][i].Digest {
					d.search(ctx, path, name, from, runs[0][i].Children)
				}
			}
			return
		}
	}
	parts := d.ask(ctx, control.Children, path, from, count)
	for i := 0; i < min(len(parts[0]), len(parts[1])) && len(d.found) <= mostDifferences; i++ {
		switch a, b := parts[0][i], parts[1][i]; {
		case a.Name != b.Name:
			d.found = append(d.found, difference{fmt.Sprintf("key %d of %s", from+int64(i), name), [2]string{a.Name, b.Name}})
		case a.Digest == b.Digest:
		case a.Children > 0 && b.Children > 0 && a.Name != "*" && !strings.HasPrefix(a.Text, "0x") && len(path) < 24:
			d.search(ctx, append(slices.Clone(path), from+int64(i)), d.partName(name, a.Name), 0, 1<<60)
		default:
			d.found = append(d.found, difference{d.partName(name, a.Name), [2]string{shown(a), shown(b)}})
		}
	}
}

func (d *comparison) partName(whole, part string) string {
	if part == "" || part[0] == '[' || part[0] == '(' {
		return whole + part
	}
	return whole + d.selector + part
}

func shown(v control.Value) string { return cmp.Or(v.Text, "<"+v.Error+">") }

func (c *Console) save(ctx context.Context, argument string, result *Result) error {
	at := strings.LastIndexByte(argument, ' ')
	if at < 0 {
		return errors.New("the form is: save EXPR FILE")
	}
	file, err := filepath.Abs(argument[at+1:])
	if err != nil {
		return err
	}
	if ending := filepath.Ext(file); c.focus.Len() > 1 && !strings.Contains(file, control.RankMark) {
		file = strings.TrimSuffix(file, ending) + "." + control.RankMark + ending
	}
	err = c.ask(ctx, control.Request{Op: control.Save, Text: argument[:at], File: file}, result)
	result.list(func(r *control.Reply) string {
		if r.Error != "" || len(r.Values) == 0 {
			return ""
		}
		return "saved " + wording.Count(int(r.Values[0].Children), "element") + " in " + file
	})
	return err
}

// inWords is a command whose answer is a text, which may have several lines.
func inWords(op control.Op, before string) action {
	return func(c *Console, ctx context.Context, argument string, result *Result) error {
		err := c.ask(ctx, control.Request{Op: op, Text: argument}, result)
		result.list(func(r *control.Reply) string {
			if len(r.Values) == 0 || r.Values[0].Text == "" {
				return ""
			}
			return before + r.Values[0].Text
		})
		return err
	}
}

func (c *Console) display(ctx context.Context, argument string, result *Result) error {
	if argument == "" {
		c.showDisplays(ctx, result)
		return nil
	}
	err := values(control.Request{Op: control.Print})(c, ctx, argument, result)
	if err == nil {
		c.displays = append(c.displays, argument)
		result.printf("Display %d is shown at every stop.", len(c.displays))
	}
	return err
}

func (c *Console) undisplay(_ context.Context, argument string, _ *Result) error {
	n, err := strconv.Atoi(argument)
	if err != nil {
		c.displays = nil
	} else if n < 1 || n > len(c.displays) {
		return fmt.Errorf("there is no display %d", n)
	} else {
		c.displays[n-1] = ""
	}
	return nil
}

// showDisplays leaves out the ranks on which a display means nothing just now.
func (c *Console) showDisplays(ctx context.Context, result *Result) {
	for _, expression := range c.displays {
		var one Result
		if expression != "" && (values(control.Request{Op: control.Print})(c, ctx, expression, &one) == nil || len(one.Lines) > 0) {
			result.Lines = append(result.Lines, one.Lines...)
		}
	}
}

// Complete returns the words with which the last one of a line may end.
func (c *Console) Complete(ctx context.Context, line string) (words []string) {
	name, argument, begun := strings.Cut(strings.TrimLeft(line, " "), " ")
	for _, cmd := range commands() {
		if !begun && strings.HasPrefix(cmd.names[0], name) {
			words = append(words, cmd.names[0])
		}
	}
	if !begun || c.learnJobs(ctx) != nil {
		return words
	}
	// A free rank is not stopped for this.
	request := control.Request{Op: control.Status, Job: c.job, Ranks: snapshot.NewRankSet(c.focus.Min())}
	if replies, _ := c.control(ctx, request); len(replies) == 1 && replies[0].State != control.Free {
		request.Op, request.Text = control.Complete, argument
		replies, _ = c.control(ctx, request) // without them, nothing is offered
		for _, r := range replies {
			for _, v := range r.Values {
				words = append(words, v.Name)
			}
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
