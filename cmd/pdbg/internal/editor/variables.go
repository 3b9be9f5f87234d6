package editor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-dap"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// container is a scope or a value that the editor can open: a part of a rank's
// value, or else whatever list gives.
type container struct {
	rank    int
	request control.Request
	indexed bool
	count   int64
	// shown has the index of each child that was listed, by its name.
	shown map[string]int64
	list  func(ctx context.Context) ([]dap.Variable, error)
}

func (s *server) keep(c container) int {
	c.shown = map[string]int64{}
	s.containers = append(s.containers, c)
	return len(s.containers)
}

func (s *server) container(id int) (container, error) {
	if id < 1 || id > len(s.containers) {
		return container{}, fmt.Errorf("there is no variable %d; variables last until the ranks go on", id)
	}
	return s.containers[id-1], nil
}

// group returns a variable that opens to others.
func (s *server) group(name, value string, members []dap.Variable) dap.Variable {
	v := dap.Variable{Name: safetext.Line(name), Value: safetext.Line(value)}
	if len(members) > 0 {
		v.VariablesReference = s.keep(container{list: func(context.Context) ([]dap.Variable, error) { return members, nil }})
	}
	return v
}

// variable returns a value that a request leads to.
func (s *server) variable(rank int, request control.Request, v control.Value) dap.Variable {
	shown := dap.Variable{Name: safetext.Line(cmp.Or(v.Name, v.Type)), Value: safetext.Line(cmp.Or(v.Text, "<"+v.Error+">")), Type: safetext.Line(v.Type)}
	if v.Children > 0 {
		shown.VariablesReference = s.keep(container{rank: rank, request: request, indexed: v.Indexed, count: v.Children})
	}
	if v.Indexed {
		shown.IndexedVariables = int(min(v.Children, 1<<31-1))
	}
	return shown
}

func (s *server) scopes(_ context.Context, a dap.ScopesArguments) (body dap.ScopesResponseBody, _ error) {
	f, err := s.frame(a.FrameId)
	if err != nil {
		return body, err
	}
	add := func(name string, expensive bool, c container) {
		body.Scopes = append(body.Scopes, dap.Scope{Name: name, VariablesReference: s.keep(c), Expensive: expensive})
	}
	if s.session != nil && isOwn(f.Frame) {
		add("Locals", false, container{rank: f.rank, request: control.Request{Frame: &f.number}})
		add("Across ranks", true, container{list: func(ctx context.Context) ([]dap.Variable, error) { return s.acrossRanks(ctx, f) }})
	} else if failure := s.job.Failure; failure != nil && failure.Rank == f.rank && failure.Locals != nil {
		add("Locals", false, container{list: func(context.Context) ([]dap.Variable, error) { return s.savedLocals(f), nil }})
	}
	add("Queues", s.session != nil, container{list: func(ctx context.Context) ([]dap.Variable, error) { return s.queues(ctx, f.rank) }})
	return body, nil
}

func (s *server) savedLocals(f frameID) (list []dap.Variable) {
	saved := s.job.Failure.Locals.Frames
	if i := slices.IndexFunc(saved, func(l snapshot.FrameVariables) bool { return l.File == f.File && l.Line == f.Line }); i >= 0 {
		for _, v := range saved[i].Variables {
			list = append(list, s.group(v.Name, v.Value, nil))
		}
	}
	return list
}

func (s *server) queues(ctx context.Context, rank int) (list []dap.Variable, _ error) {
	const most = 200
	if (s.session != nil && !s.refresh(ctx, true)) || rank >= s.job.Len() {
		return nil, errors.New("the job's queues can no longer be read")
	}
	j, r := wording.NewJob(s.job), s.job.At(rank)
	list = append(list, s.group("call", j.Rank(r).Text, nil))
	for _, queue := range wording.Queues(&r.Queues) {
		var ops []dap.Variable
		for i, line := range j.Ops(queue, most) {
			ops = append(ops, s.group(fmt.Sprint(i), line, nil))
		}
		summary := fmt.Sprint(queue.Total)
		if queue.Ops == nil {
			summary = "unknown: " + r.Queues.Note
		}
		list = append(list, s.group(string(queue.List), summary, ops))
	}
	return list, nil
}

// acrossRanks folds a frame's variables over the ranks that are in its function.
func (s *server) acrossRanks(ctx context.Context, f frameID) (list []dap.Variable, _ error) {
	stacks, err := s.ask(ctx, s.all(), control.Request{Op: control.Backtrace})
	byNumber := map[int][]int{}
	for _, r := range stacks {
		number := slices.IndexFunc(r.Frames, func(other snapshot.Frame) bool { return other.Function == f.Function })
		if r.Rank == f.rank {
			number = f.number
		}
		byNumber[number] = append(byNumber[number], r.Rank)
	}
	var replies []control.Reply
	for number, ranks := range byNumber {
		if number >= 0 {
			some, failed := s.ask(ctx, snapshot.NewRankSet(ranks...), control.Request{Op: control.Locals, Frame: &number})
			replies, err = append(replies, some...), errors.Join(err, failed)
		}
	}
	slices.SortFunc(replies, func(a, b control.Reply) int { return a.Rank - b.Rank })
	for _, v := range console.Across(replies) {
		var members []dap.Variable
		for _, g := range v.Groups {
			members = append(members, s.group(wording.Ranks(g.Ranks), g.Text, nil))
		}
		if len(members) == 1 {
			list = append(list, s.group(v.Name, members[0].Value+"  ("+members[0].Name+")", nil))
		} else {
			list = append(list, s.group(v.Name, fmt.Sprint(len(members), " different values"), members))
		}
	}
	return list, err
}

func (s *server) variables(ctx context.Context, a dap.VariablesArguments) (dap.VariablesResponseBody, error) {
	// An editor that gives no count asks for all. It gets no more than most, and then a row that says so.
	const page, most = 1000, 100_000
	body := dap.VariablesResponseBody{Variables: []dap.Variable{}}
	c, err := s.container(a.VariablesReference)
	if err != nil || (a.Filter == "named" && c.indexed) {
		return body, err
	}
	if c.list != nil {
		list, err := c.list(ctx)
		body.Variables = append(body.Variables, list...)
		return body, err
	}
	request := c.request
	request.Op, request.From, request.Brief, request.Hex = control.Children, int64(max(0, a.Start)), true, a.Format != nil && a.Format.Hex
	for end := request.From + int64(min(cmp.Or(a.Count, most), most)); request.From < end; request.From += request.Count {
		request.Count = min(page, end-request.From)
		reply, err := s.askOne(ctx, c.rank, request)
		for i, v := range reply.Values {
			child, index := c.request, request.From+int64(i)
			child.Path = append(slices.Clone(child.Path), index)
			shown := s.variable(c.rank, child, v)
			body.Variables, c.shown[shown.Name] = append(body.Variables, shown), index
		}
		if err != nil || int64(len(reply.Values)) < request.Count {
			return body, err
		}
	}
	if len(body.Variables) == most && a.Count != most && request.From < c.count {
		body.Variables = append(body.Variables, s.group("...", wording.Number(c.count-request.From)+" more; watch a range of subscripts to see them", nil))
	}
	return body, nil
}

func (s *server) setVariable(ctx context.Context, a dap.SetVariableArguments) (body dap.SetVariableResponseBody, _ error) {
	c, err := s.container(a.VariablesReference)
	index, listed := c.shown[a.Name]
	if err != nil || !listed {
		return body, cmp.Or(err, errors.New("only a variable under Locals, or in a watched expression, can be set"))
	}
	request := c.request
	request.Op, request.Text, request.Path = control.Assign, request.Text+" = "+a.Value, append(slices.Clone(request.Path), index)
	reply, err := s.askOne(ctx, c.rank, request)
	if err == nil {
		body.Value = reply.Values[0].Text
	}
	return body, err
}

func (s *server) evaluate(ctx context.Context, a dap.EvaluateArguments) (body dap.EvaluateResponseBody, err error) {
	rank, request := s.shown, control.Request{Op: control.Print, Text: a.Expression, Brief: true, Hex: a.Format != nil && a.Format.Hex}
	if a.FrameId != 0 {
		f, err := s.frame(a.FrameId)
		if err != nil {
			return body, err
		}
		rank, request.Frame = f.rank, &f.number
	}
	if a.Context == "repl" && s.console != nil && console.IsCommand(a.Expression) {
		body.Result, err = s.command(ctx, a.Expression)
		return body, err
	}
	reply, err := s.askOne(ctx, rank, request)
	if err != nil {
		return body, err
	}
	v := s.variable(rank, request, reply.Values[0])
	return dap.EvaluateResponseBody{Result: v.Value, Type: v.Type, VariablesReference: v.VariablesReference, IndexedVariables: v.IndexedVariables}, nil
}

// command runs what was typed in the debug console.
func (s *server) command(ctx context.Context, script string) (answer string, err error) {
	var lines []string
	for _, line := range console.Split(script) {
		result := s.console.Run(ctx, line)
		for _, text := range result.Lines {
			lines = append(lines, safetext.Line(text))
		}
		if name, _, _ := strings.Cut(line, " "); (console.Waits(line) || name == "halt" || name == "detach") && s.job.Source != snapshot.SourceCore {
			s.follow(s.all())
			s.after = append(s.after, func() { s.event("continued", dap.ContinuedEventBody{ThreadId: s.shown + 1, AllThreadsContinued: true}) })
		}
		if result.Error != "" {
			s.print("console", lines...)
			return "", errors.New(result.Error)
		}
	}
	return strings.Join(lines, "\n"), nil
}

func (s *server) completions(ctx context.Context, a dap.CompletionsArguments) (dap.CompletionsResponseBody, error) {
	body, typed := dap.CompletionsResponseBody{Targets: []dap.CompletionItem{}}, []rune(a.Text)
	if s.console != nil {
		for _, word := range s.console.Complete(ctx, string(typed[:max(0, min(a.Column-1, len(typed)))])) {
			body.Targets = append(body.Targets, dap.CompletionItem{Label: safetext.Line(word)})
		}
	}
	return body, nil
}
