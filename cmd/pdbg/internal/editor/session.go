package editor

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/google/go-dap"

	"github.com/pdbg/pdbg/cmd/pdbg/internal/live"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/console"
	"github.com/pdbg/pdbg/snapshot"
)

func (s *server) initialize(_ context.Context, a dap.InitializeRequestArguments) (dap.Capabilities, error) {
	s.repeatStop = a.ClientID == "hx"
	return dap.Capabilities{
		SupportsConfigurationDoneRequest: true, SupportsFunctionBreakpoints: true, SupportsConditionalBreakpoints: true,
		SupportsLogPoints: true, SupportsEvaluateForHovers: true, SupportsSetVariable: true, SupportsCompletionsRequest: true,
		SupportsTerminateRequest: true, SupportTerminateDebuggee: true, SupportsValueFormattingOptions: true,
		SupportsSingleThreadExecutionRequests: true,
		ExceptionBreakpointFilters:            []dap.ExceptionBreakpointsFilter{{Filter: "throw", Label: "C++ throw"}},
	}, nil
}

// target is a string or, as Helix sends a pid, a number.
type target string

func (t *target) UnmarshalJSON(data []byte) error {
	var pid json.Number
	if json.Unmarshal(data, &pid) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = target(pid)
	return nil
}

var errHasJob = errors.New("this session has its job; start another for a second one")

func (s *server) attach(ctx context.Context, a struct {
	Target   target
	Snapshot string
	Cores    []string
}) (_ nothing, err error) {
	if s.job != nil {
		return nil, errHasJob
	}
	if a.Snapshot != "" {
		snap, err := s.jobs.Load(a.Snapshot)
		if err != nil {
			return nil, err
		}
		return nil, s.adopt(snap)
	}
	if a.Target != "" {
		a.Cores = append(a.Cores, string(a.Target))
	}
	session, err := s.jobs.Open(ctx, a.Cores)
	if err != nil {
		return nil, err
	}
	if err = s.begin(ctx, session, false); err == nil && s.job.Source != snapshot.SourceCore {
		_, _ = s.ask(ctx, s.all(), control.Request{Op: control.Guard}) // each later request says what is in the way
	}
	return nil, err
}

func (s *server) launch(ctx context.Context, a struct {
	Command     []string
	Cwd         string
	StopOnEntry bool
}) (nothing, error) {
	switch {
	case s.job != nil:
		return nil, errHasJob
	case len(a.Command) == 0:
		return nil, errors.New(`give the command that starts the job, as in "command": ["mpirun", "-n", "4", "./solver"]`)
	case a.Cwd != "":
		if err := os.Chdir(a.Cwd); err != nil {
			return nil, err
		}
	}
	job, err := s.jobs.Launch(ctx, a.Command)
	if err != nil {
		return nil, err
	}
	s.output, s.atEntry = live.NewLines(job.Output), a.StopOnEntry
	if err = job.StopAtStart(ctx); err == nil {
		err = s.begin(ctx, job.Session, true)
	}
	if err != nil {
		job.Session.Terminate(job.Launcher.PID(), endTimeout)
		s.print("stdout", s.output()...)
		return nil, err
	}
	s.launched = job
	return nil, nil
}

func (s *server) begin(ctx context.Context, session live.Session, once bool) error {
	snap, err := session.Diagnose(ctx, once)
	if err == nil {
		err = s.adopt(snap)
	}
	if err != nil {
		session.Close()
		return err
	}
	s.session, s.console = session, console.New(session)
	s.console.Timeout = 5 * time.Second
	s.console.Run(ctx, "focus "+s.job.ID+":all")
	return nil
}

// adopt chooses the job to show: that of the first finding, or else the first.
func (s *server) adopt(snap *snapshot.Snapshot) error {
	if len(snap.Jobs) == 0 {
		return errors.New("no job was found")
	}
	s.snap, s.job = snap, &snap.Jobs[0]
	if len(snap.Findings) > 0 && snap.Job(snap.Findings[0].Job) != nil {
		s.job = snap.Job(snap.Findings[0].Job)
	}
	s.after = append(s.after, func() { s.event("initialized", nil) })
	return nil
}

// refresh looks at the job again, and reports whether it could.
func (s *server) refresh(ctx context.Context, once bool) bool {
	if s.session == nil {
		return false
	}
	snap, err := s.session.Diagnose(ctx, once)
	if err != nil || snap.Job(s.job.ID) == nil {
		return false
	}
	s.snap, s.job = snap, snap.Job(s.job.ID)
	return true
}

const endTimeout = 5 * time.Second

func (s *server) terminate(context.Context, nothing) (nothing, error) {
	if s.launched != nil {
		s.launched.Session.Terminate(s.launched.Launcher.PID(), endTimeout)
	} else if s.session != nil {
		s.session.Close()
	}
	s.after = append(s.after, s.end)
	return nil, nil
}

// disconnect ends a job that the editor started, unless told not to, and never any other.
func (s *server) disconnect(_ context.Context, a struct{ TerminateDebuggee *bool }) (nothing, error) {
	if s.launched != nil && !s.launched.Launcher.Ended() && (a.TerminateDebuggee == nil || *a.TerminateDebuggee) {
		s.launched.Session.Terminate(s.launched.Launcher.PID(), endTimeout)
	} else if s.session != nil {
		s.session.Close()
	}
	return nil, nil
}
