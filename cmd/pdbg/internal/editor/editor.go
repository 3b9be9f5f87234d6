// Package editor serves the Debug Adapter Protocol, by which editors drive a debugger.
//
// Ranks are the protocol's threads. They run and stop together: once one has
// stopped, the others get a moment to reach their own stops, and are then halted.
package editor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/go-dap"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/live"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/snapshot"
)

// Jobs are the ways to get at a job.
type Jobs struct {
	// Open takes targets or core files.
	Open func(ctx context.Context, targets []string) (live.Session, error)
	Load func(path string) (*snapshot.Snapshot, error)
	// Launch starts a job that is held at the end of MPI_Init.
	Launch func(ctx context.Context, argv []string) (*live.Launched, error)
}

type server struct {
	jobs Jobs
	out  io.Writer
	sent int
	// after are the events that follow the present response.
	after []func()

	// session and console are nil for a saved snapshot, and launched unless the editor started the job.
	session  live.Session
	console  *console.Console
	launched *live.Launched
	output   func() []string
	// snap is the last diagnosis, of which job is shown.
	snap *snapshot.Snapshot
	job  *snapshot.Job

	watch
	// breakpoints has the numbers of those in each source file, or else of kind "function".
	breakpoints map[string][]int
	numbered    int
	// frames and containers are what the editor has numbers for, until the ranks go on.
	frames     []frameID
	containers []container
}

// Serve answers an editor until it disconnects or ctx ends. The ranks then run free.
func Serve(ctx context.Context, in io.Reader, out io.Writer, jobs Jobs) error {
	s := &server{jobs: jobs, out: out, breakpoints: map[string][]int{}, numbered: firstBreakpoint}
	defer func() {
		if s.session != nil {
			s.session.Close()
		}
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	messages := make(chan []byte)
	go func() {
		for reader := bufio.NewReader(in); ; {
			message, err := dap.ReadBaseMessage(reader)
			if err != nil {
				cancel(fmt.Errorf("cannot read the editor's message: %w", err))
				return
			}
			select {
			case messages <- message:
			case <-ctx.Done():
			}
		}
	}()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			if err := context.Cause(ctx); !errors.Is(err, io.EOF) && errors.Unwrap(err) != nil {
				return err
			}
			return nil
		case <-tick.C:
			s.poll(ctx)
		case message := <-messages:
			if s.answer(ctx, message) == "disconnect" {
				return nil
			}
		}
	}
}

// handler answers a request with the body of its response.
type handler func(s *server, ctx context.Context, arguments json.RawMessage) (any, error)

// handle makes a handler of a method with typed arguments and a typed answer.
func handle[A, B any](method func(*server, context.Context, A) (B, error)) handler {
	return func(s *server, ctx context.Context, raw json.RawMessage) (any, error) {
		var arguments A
		if len(raw) > 0 {
			if err := json.Unmarshal(raw, &arguments); err != nil {
				return nil, fmt.Errorf("the request's arguments cannot be read: %w", err)
			}
		}
		return method(s, ctx, arguments)
	}
}

type nothing = *struct{}

// opening are the requests that need no job, and handlers all the others.
var opening = map[string]handler{
	"initialize": handle((*server).initialize), "attach": handle((*server).attach), "launch": handle((*server).launch),
	"disconnect": handle((*server).disconnect),
}

var handlers = map[string]handler{
	"configurationDone": handle((*server).configurationDone), "terminate": handle((*server).terminate),
	"setBreakpoints": handle((*server).setBreakpoints), "setFunctionBreakpoints": handle((*server).setFunctionBreakpoints),
	"setExceptionBreakpoints": handle((*server).setExceptionBreakpoints),
	"continue":                move(control.Continue), "next": move(control.Next), "stepIn": move(control.Step), "stepOut": move(control.Finish),
	"pause": handle((*server).pause), "threads": handle((*server).threads), "stackTrace": handle((*server).stackTrace),
	"scopes": handle((*server).scopes), "variables": handle((*server).variables), "setVariable": handle((*server).setVariable),
	"evaluate": handle((*server).evaluate), "completions": handle((*server).completions),
}

// answer responds to one message, and returns its command.
func (s *server) answer(ctx context.Context, message []byte) string {
	var request struct {
		dap.Request
		Arguments json.RawMessage `json:"arguments"`
	}
	var body any
	err := json.Unmarshal(message, &request)
	switch command := request.Command; {
	case err != nil:
		err = fmt.Errorf("the request cannot be read: %w", err)
	case opening[command] != nil:
		body, err = opening[command](s, ctx, request.Arguments)
	case handlers[command] == nil:
		err = fmt.Errorf("pdbg does not offer the request %.40q", command)
	case s.job == nil:
		err = errors.New("there is no job yet; attach or launch first")
	default:
		body, err = handlers[command](s, ctx, request.Arguments)
	}
	response := dap.Response{ProtocolMessage: s.next("response"), RequestSeq: request.Seq, Command: request.Command, Success: err == nil}
	if err != nil {
		response.Message = safetext.Line(err.Error())
		body = dap.ErrorResponseBody{Error: &dap.ErrorMessage{Id: 1, Format: response.Message, ShowUser: opening[request.Command] != nil}}
	}
	s.send(&struct {
		dap.Response
		Body any `json:"body,omitempty"`
	}{response, present(body)})
	for _, event := range s.after {
		event()
	}
	s.after = nil
	return request.Command
}

func present(body any) any {
	if _, none := body.(nothing); none {
		return nil
	}
	return body
}

func (s *server) next(kind string) dap.ProtocolMessage {
	s.sent++
	return dap.ProtocolMessage{Seq: s.sent, Type: kind}
}

func (s *server) send(message dap.Message) {
	_ = dap.WriteProtocolMessage(s.out, message) // an editor that is gone also ends the input
}

func (s *server) event(name string, body any) {
	s.send(&struct {
		dap.Event
		Body any `json:"body,omitempty"`
	}{dap.Event{ProtocolMessage: s.next("event"), Event: name}, body})
}

func (s *server) print(category string, lines ...string) {
	for _, line := range lines {
		s.event("output", dap.OutputEventBody{Category: category, Output: safetext.Line(line) + "\n"})
	}
}

// ask sends a request to some of the job's ranks, and shows what their log points printed.
func (s *server) ask(ctx context.Context, ranks snapshot.RankSet, request control.Request) ([]control.Reply, error) {
	if s.session == nil {
		return nil, errors.New("a saved snapshot has only stacks and queues; attach to the job, or to its core files")
	}
	request.Job, request.Ranks = s.job.ID, ranks
	replies, err := s.session.Control(ctx, request)
	for _, r := range replies {
		for _, line := range r.Output {
			s.print("console", fmt.Sprintf("rank %d: %s", r.Rank, line))
		}
	}
	return replies, err
}

// askOne is ask for one rank, whose failure is an error.
func (s *server) askOne(ctx context.Context, rank int, request control.Request) (control.Reply, error) {
	replies, err := s.ask(ctx, snapshot.NewRankSet(rank), request)
	switch {
	case len(replies) == 0:
		return control.Reply{}, errors.Join(fmt.Errorf("rank %d cannot be reached", rank), err)
	case replies[0].Error != "":
		return replies[0], errors.New(replies[0].Error)
	case replies[0].State == control.Exited:
		return replies[0], fmt.Errorf("rank %d has ended", rank)
	}
	return replies[0], nil
}

func (s *server) all() snapshot.RankSet { return snapshot.RankRange(0, s.job.Len()) }
