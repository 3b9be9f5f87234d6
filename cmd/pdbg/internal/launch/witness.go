package launch

import (
	"io"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The job stays in pdbg's process group, so a signal to that group reaches it without pdbg's
// help. The kernel does not say whether a signal was sent to a group. So pdbg keeps an idle
// copy of itself in the group, the witness: nobody signals that one alone.

const (
	// witnessHelper is the witness's whole command line. A kill by pdbg's name must miss it.
	witnessHelper = "signal-witness"
	// witnessDelay is how long the witness has to tell of a signal that pdbg has got.
	witnessDelay = 250 * time.Millisecond
	// sameSending is the time within which one sender's signals count as one. timeout, for
	// example, signals its child and then the group.
	sameSending = time.Second
)

// witness holds the signals that the idle copy has reported.
type witness struct {
	mu sync.Mutex
	// got is when it last got each signal.
	got map[unix.Signal]time.Time
	// gone is set if it could not be started, or has ended.
	gone bool
	// lifeline is its input. It exits once that is closed, with pdbg.
	lifeline io.Closer
}

var groupWitness = sync.OnceValue(func() *witness {
	w := &witness{got: map[unix.Signal]time.Time{}}
	if err := w.start(); err != nil {
		slog.Debug("cannot tell signals to the process group from those to pdbg", "error", err)
		w.gone = true
	}
	return w
})

func (w *witness) start() (err error) {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{witnessHelper}, Env: []string{"GOMAXPROCS=1"}, Dir: "/"}
	w.lifeline, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	news, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, err = news.Read(make([]byte, 1)) // it is ready
	go func() {
		w.listen(news)
		_ = cmd.Wait() // that it is gone is all that matters
	}()
	return err
}

func (w *witness) listen(news io.Reader) {
	var err error
	for number := make([]byte, 1); err == nil; {
		_, err = news.Read(number)
		w.mu.Lock()
		w.gone = err != nil
		if !w.gone {
			w.got[unix.Signal(number[0])] = time.Now()
		}
		w.mu.Unlock()
	}
}

// alsoGot reports whether the group has got a signal that pdbg has just got. With no
// witness, that is taken to hold for the signals of the terminal's keys.
func (w *witness) alsoGot(sig unix.Signal) bool {
	for began := time.Now(); time.Since(began) < witnessDelay; time.Sleep(5 * time.Millisecond) {
		w.mu.Lock()
		got, gone := w.got[sig], w.gone
		w.mu.Unlock()
		if began.Sub(got) < sameSending {
			return true
		}
		if gone {
			return sig == unix.SIGINT || sig == unix.SIGQUIT
		}
	}
	return false
}

// The witness runs in init, before any of pdbg's own work.
func init() {
	if len(os.Args) != 1 || os.Args[0] != witnessHelper {
		return
	}
	arrived := make(chan os.Signal, lastSignal)
	for _, sig := range slices.Concat(endingSignals, otherSignals) {
		signal.Notify(arrived, sig)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for number := byte(0); ; number = byte((<-arrived).(unix.Signal)) {
		if _, err := os.Stdout.Write([]byte{number}); err != nil {
			os.Exit(0)
		}
	}
}
