package editor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/go-dap"

	"github.com/pdbg/pdbg/control"
)

// firstBreakpoint keeps the editor's numbers apart from those of the debug console.
const firstBreakpoint = 1000

// replace deletes one group of breakpoints and sets others. Each may be at any of
// several places, of which the first with code is taken.
func (s *server) replace(ctx context.Context, group string, requests [][]control.Request) dap.SetBreakpointsResponseBody {
	for _, number := range s.breakpoints[group] {
		_, _ = s.ask(ctx, s.all(), control.Request{Op: control.Delete, Number: number}) // setting reports the same errors
	}
	s.breakpoints[group] = nil
	body := dap.SetBreakpointsResponseBody{Breakpoints: []dap.Breakpoint{}}
	for _, choices := range requests {
		s.numbered++
		b, set := dap.Breakpoint{Id: s.numbered}, false
		for i := 0; i < len(choices) && !set; i++ {
			request := choices[i]
			request.Op, request.Number, request.Pending = control.Break, s.numbered, i == len(choices)-1
			replies, err := s.ask(ctx, s.all(), request)
			if err != nil {
				b.Message = err.Error()
			}
			for _, r := range replies {
				switch {
				case len(r.Frames) > 0:
					b.Verified, b.Line, b.Message, set = true, r.Frames[0].Line, "", true
				case b.Verified:
				case r.Error != "":
					b.Message = r.Error
				case request.Pending:
					b.Message, set = "No code of this is loaded yet; it must be compiled with -g.", true
				default: // a Python rank takes any breakpoint as pending
					_, _ = s.askOne(ctx, r.Rank, control.Request{Op: control.Delete, Number: s.numbered})
				}
			}
		}
		s.breakpoints[group], body.Breakpoints = append(s.breakpoints[group], b.Id), append(body.Breakpoints, b)
	}
	return body
}

func (s *server) setBreakpoints(ctx context.Context, a dap.SetBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var requests [][]control.Request
	for _, b := range a.Breakpoints {
		// The file may have been compiled in another folder.
		var choices []control.Request
		for _, file := range []string{a.Source.Path, filepath.Base(a.Source.Path)} {
			choices = append(choices, control.Request{Text: fmt.Sprint(file, ":", b.Line), Condition: b.Condition, Message: b.LogMessage})
		}
		requests = append(requests, choices)
	}
	return s.replace(ctx, "file "+a.Source.Path, requests), nil
}

func (s *server) setFunctionBreakpoints(ctx context.Context, a dap.SetFunctionBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var requests [][]control.Request
	for _, b := range a.Breakpoints {
		requests = append(requests, []control.Request{{Text: b.Name, Condition: b.Condition}})
	}
	return s.replace(ctx, "functions", requests), nil
}

func (s *server) setExceptionBreakpoints(ctx context.Context, a dap.SetExceptionBreakpointsArguments) (dap.SetBreakpointsResponseBody, error) {
	var requests [][]control.Request
	if slices.Contains(a.Filters, "throw") {
		requests = [][]control.Request{{{Text: "__cxa_throw"}}}
	}
	return s.replace(ctx, "exceptions", requests), nil
}
