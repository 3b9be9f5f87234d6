package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pdbg/pdbg/agent"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/launch"
	"github.com/pdbg/pdbg/snapshot"
)

// These tests run on synctest's clock, so hours pass at once. The fakes give the
// orders of events that a real job cannot be made to show at will.

const pulseInterval = 250 * time.Millisecond

// fake is a job and its session. It writes down what is done to it.
type fake struct {
	// pulse and verdict get the time since the start.
	pulse   func(time.Duration) agent.Pulse
	verdict func(time.Duration) *snapshot.Snapshot
	// broken makes diagnoses fail; ending is the diagnosis of the job's end.
	broken error
	ending *snapshot.Snapshot

	began   time.Time
	done    chan struct{}
	status  int
	signals chan launch.Caught
	history []string
	said    string
}

func newFake() *fake {
	f := &fake{began: time.Now(), done: make(chan struct{}), signals: make(chan launch.Caught, 1), ending: diagnosis(snapshot.Finished)}
	f.pulse = func(since time.Duration) agent.Pulse { return agent.Pulse{Seen: 2, Alive: 2, Idle: since} }
	return f
}

func diagnosis(verdict snapshot.Verdict, ranks ...int) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Verdict: verdict, Jobs: []snapshot.Job{{ID: "job", Size: 3, Ranks: make([]snapshot.Rank, 3)}}}
	if ranks != nil {
		s.Findings = []snapshot.Finding{{Job: "job", Kind: snapshot.Cycle, Ranks: ranks, Proven: verdict == snapshot.Deadlock}}
	}
	return s
}

func (f *fake) always(verdict snapshot.Verdict, ranks ...int) {
	f.verdict = func(time.Duration) *snapshot.Snapshot { return diagnosis(verdict, ranks...) }
}

func (f *fake) exitAfter(d time.Duration, status int) {
	time.AfterFunc(d, func() {
		f.status = status
		close(f.done)
	})
}

func (f *fake) note(format string, args ...any) {
	f.history = append(f.history, fmt.Sprintf(format, args...))
}

func (f *fake) Pulse(context.Context) (agent.Pulse, error) {
	if f.EndsWithin(pulseInterval) {
		return agent.Pulse{Seen: 2}, nil
	}
	return f.pulse(time.Since(f.began)), nil
}

func (f *fake) Diagnose(context.Context, bool) (*snapshot.Snapshot, error) {
	if f.broken != nil {
		return nil, f.broken
	}
	return f.verdict(time.Since(f.began)), nil
}

func (f *fake) AddProfile(context.Context, *snapshot.Snapshot, time.Duration) error { return nil }

func (f *fake) DiagnoseEnd(context.Context, agent.Launcher) (*snapshot.Snapshot, error) {
	return f.ending, nil
}

func (f *fake) Terminate(int, time.Duration) {
	f.note("end")
	f.status = 143
	close(f.done)
}

func (f *fake) EndsWithin(d time.Duration) bool {
	time.Sleep(d)
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (f *fake) StillImporting() bool          { return false }
func (f *fake) WhyNoRanks() string            { return "the reason" }
func (f *fake) Close()                        {}
func (f *fake) PID() int                      { return 42 }
func (f *fake) Name() string                  { return "mpirun" }
func (f *fake) Done() <-chan struct{}         { return f.done }
func (f *fake) Status() (int, syscall.Signal) { return f.status, 0 }
func (f *fake) Forward(c launch.Caught)       { f.note("forward %d", c.Signal) }

func (f *fake) options(timeout time.Duration, endJobs bool) Options {
	return Options{HangAfter: 10 * time.Second, Timeout: timeout, EndJobs: endJobs, Signals: f.signals,
		Report: func(s *snapshot.Snapshot) { f.note("report %s", s.Verdict) },
		Say: func(format string, args ...any) {
			f.said += fmt.Sprintf("%v: %s\n", time.Since(f.began), fmt.Sprintf(format, args...))
		}}
}

func (f *fake) wantHistory(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(f.history, ", "); got != want {
		t.Errorf("got %q, want %q; it said:\n%s", got, want, f.said)
	}
}

func TestRun(t *testing.T) {
	const kept = -1
	for _, c := range []struct {
		name    string
		setUp   func(*fake)
		timeout time.Duration
		keep    bool

		history, said string
		verdict       snapshot.Verdict
		status        int
		gaveUp        bool
	}{
		{
			name:    "a deadlock is ended after its second proof",
			setUp:   func(f *fake) { f.always(snapshot.Deadlock, 0, 1) },
			history: "report deadlock, end", said: "13s: the deadlock is proven; ending", verdict: snapshot.Deadlock, status: 143, gaveUp: true,
		},
		{
			name: "a deadlock is kept", keep: true,
			setUp:   func(f *fake) { f.always(snapshot.Deadlock, 0, 1) },
			history: "report deadlock", said: "left running as pid 42", verdict: snapshot.Deadlock, status: kept, gaveUp: true,
		},
		{
			name: "two proofs about different ranks end nothing",
			setUp: func(f *fake) {
				proofs := 0
				f.verdict = func(time.Duration) *snapshot.Snapshot {
					proofs++
					return diagnosis(snapshot.Deadlock, 0, 1+proofs%2)
				}
				f.exitAfter(time.Hour, 0)
			},
			verdict: snapshot.Finished,
		},
		{
			name: "a job that ends between the proofs is not reported",
			setUp: func(f *fake) {
				f.always(snapshot.Deadlock, 0, 1)
				f.exitAfter(11*time.Second, 7)
			},
			verdict: snapshot.Finished, status: 7,
		},
		{
			name: "a job that ends during the look at its time-out keeps its status", timeout: 2 * time.Second,
			setUp: func(f *fake) {
				f.verdict = func(time.Duration) *snapshot.Snapshot {
					time.Sleep(time.Second)
					return diagnosis(snapshot.Finished)
				}
				f.exitAfter(2900*time.Millisecond, 7)
			},
			verdict: snapshot.Finished, status: 7,
		},
		{
			name: "a stall is reported once, and again after progress",
			setUp: func(f *fake) {
				f.verdict = func(since time.Duration) *snapshot.Snapshot {
					if since > time.Minute && since < 2*time.Minute {
						return diagnosis(snapshot.Running)
					}
					return diagnosis(snapshot.Stalled, 1)
				}
				f.exitAfter(time.Hour, 0)
			},
			history: "report stalled, report stalled", said: "the job goes on", verdict: snapshot.Finished,
		},
		{
			name: "a cycle among some ranks is reported once, though others move",
			setUp: func(f *fake) {
				f.verdict = func(time.Duration) *snapshot.Snapshot {
					s := diagnosis(snapshot.Running, 0, 1)
					s.Findings, s.Warnings = nil, s.Findings
					return s
				}
				f.exitAfter(time.Hour, 0)
			},
			history: "report running", said: "the job goes on", verdict: snapshot.Finished,
		},
		{
			name: "a job that makes progress is never looked at",
			setUp: func(f *fake) {
				f.pulse = func(time.Duration) agent.Pulse { return agent.Pulse{Seen: 2, Alive: 2, Idle: time.Second} }
				f.always(snapshot.Stalled, 1)
				f.exitAfter(time.Hour, 0)
			},
			verdict: snapshot.Finished,
		},
		{
			name: "a job with no rank is said to have none, and has not finished", timeout: time.Hour,
			setUp: func(f *fake) {
				f.pulse = func(time.Duration) agent.Pulse { return agent.Pulse{} }
				f.verdict = func(time.Duration) *snapshot.Snapshot { return &snapshot.Snapshot{Verdict: snapshot.Finished} }
			},
			history: "report running, end", said: "5s: no rank has been found so far, so a hang would go unnoticed: the reason\n1h",
			verdict: snapshot.Running, status: 143, gaveUp: true,
		},
		{
			name: "a launcher that outlives its ranks has not finished", timeout: time.Hour,
			setUp:   func(f *fake) { f.always(snapshot.Finished) },
			history: "report running, end", verdict: snapshot.Running, status: 143, gaveUp: true,
		},
		{
			name: "a job that cannot be watched goes on",
			setUp: func(f *fake) {
				f.broken = errors.New("no access")
				f.exitAfter(time.Hour, 3)
			},
			said: "no access\nthe job goes on unwatched", verdict: snapshot.Finished, status: 3,
		},
		{
			name: "an unwatched job has not finished at the time-out", timeout: time.Hour,
			setUp:   func(f *fake) { f.broken = errors.New("no access") },
			history: "end", said: "time-out of 1h0m0s", verdict: snapshot.Running, status: 143, gaveUp: true,
		},
		{
			name: "a job that dies of a signal that was passed on has not crashed",
			setUp: func(f *fake) {
				f.always(snapshot.Running)
				f.ending = diagnosis(snapshot.Crashed)
				f.ending.Jobs[0].Failure = &snapshot.Failure{Kind: snapshot.Killed, Signal: "SIGUSR1"}
				f.signals <- launch.Caught{Signal: syscall.SIGUSR1}
				f.exitAfter(time.Second, 138)
			},
			history: "report running, forward 10", verdict: snapshot.Running, status: 138,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFake()
				c.setUp(f)
				result := Run(t.Context(), f, f, f.options(c.timeout, !c.keep))
				f.wantHistory(t, c.history)
				status := kept
				if result.Snapshot.ExitStatus != nil {
					status = *result.Snapshot.ExitStatus
				}
				if result.Snapshot.Verdict != c.verdict || status != c.status || result.GaveUp != c.gaveUp || !strings.Contains(f.said, c.said) {
					t.Errorf("verdict %s, status %d, gave up: %v; it said:\n%s", result.Snapshot.Verdict, status, result.GaveUp, f.said)
				}
			})
		})
	}
}

func TestWatchEndsJobsOnlyIfAsked(t *testing.T) {
	for endJobs, want := range map[bool]string{false: "report deadlock, report deadlock", true: "report deadlock, report deadlock, end"} {
		synctest.Test(t, func(t *testing.T) {
			f := newFake()
			f.always(snapshot.Deadlock, 0, 1)
			f.signals <- launch.Caught{Signal: syscall.SIGUSR1} // one proof, at a signal, ends nothing
			_, err := Watch(t.Context(), f, f.options(0, endJobs))
			if err != nil {
				t.Fatal(err)
			}
			f.wantHistory(t, want)
		})
	}
}

func TestStreamSendsEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake()
		f.verdict = func(since time.Duration) *snapshot.Snapshot {
			if since < time.Minute {
				return diagnosis(snapshot.Running)
			}
			return diagnosis(snapshot.Deadlock, 0, 1)
		}
		f.exitAfter(time.Hour, 0)
		var sent []snapshot.Verdict
		ticks := 0
		err := Stream(t.Context(), f, time.Second, func() error {
			ticks++
			return nil
		}, func(s *snapshot.Snapshot) error {
			sent = append(sent, s.Verdict)
			return nil
		})
		if err != nil || ticks < 3600 || !slices.Equal(sent, []snapshot.Verdict{snapshot.Running, snapshot.Deadlock, snapshot.Finished}) {
			t.Errorf("sent %v in %d ticks, and then %v", sent, ticks, err)
		}
		f.wantHistory(t, "")
	})
}
