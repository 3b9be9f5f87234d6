package controller

import (
	"encoding/json"
	"log/slog"
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/driver"
	"github.com/pdbg/pdbg/control/internal/tracee"
	"github.com/pdbg/pdbg/internal/base/logging"
)

// ServeIfChild does a helper's work and exits, if this process is a helper.
func ServeIfChild() {
	if os.Getenv(helperVariable) == "" {
		return
	}
	logging.InHelper()
	serve()
	os.Exit(0)
}

// serve hands each order to its rank's goroutine, until the parent is gone.
func serve() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGPIPE)
	orders := make(chan order)
	go func() {
		defer close(orders)
		for in := json.NewDecoder(os.Stdin); ; {
			var o order
			if in.Decode(&o) != nil {
				return
			}
			orders <- o
		}
	}()
	var sending sync.Mutex
	send := func(r report) {
		sending.Lock()
		defer sending.Unlock()
		_ = json.NewEncoder(os.Stdout).Encode(r) // if this fails, the parent is gone
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	journal, slots := os.NewFile(3, "journal"), map[int]chan order{}
	defer func() {
		for _, slot := range slots {
			close(slot)
		}
	}()
	for {
		select {
		case <-signals:
			return
		case o, open := <-orders:
			if !open {
				return
			}
			if slots[o.Slot] == nil {
				slot := make(chan order, 1)
				slots[o.Slot] = slot
				serving.Go(func() { serveRank(slot, journal, send) })
			}
			slots[o.Slot] <- o
		}
	}
}

func serveRank(orders <-chan order, journal *os.File, send func(report)) {
	var r *driver.Rank
	var reply control.Reply
	for o := range orders {
		if r == nil {
			var err error
			r, err = driver.Attach(o.PID, tracee.Journal{File: journal, Slot: o.Slot})
			slog.Debug("attached for run control", "pid", o.PID, "error", err)
			if err != nil {
				send(report{o.Slot, control.Reply{State: control.Free, Error: err.Error()}})
				continue
			}
			r.Number = o.Rank
			if reply.State = control.Stopped; o.Op == control.Guard {
				o.Op = control.Continue
			}
		} else if o.Op == control.Guard {
			o.Op = control.Status
		}
		if o.Op.Moves() && reply.State == control.Running {
			o.Op = control.Unpause // a stop since the last reply must be reported first
		}
		reply = control.Reply{State: control.Free}
		if o.Op != control.Detach {
			reply = answer(r, o.Request)
		}
		if o.Op != control.Pause && o.Op != control.Unpause { // the replies to a look are not shown
			reply.Output = r.Output()
		}
		if reply.State == control.Free || reply.State == control.Exited {
			r.Close()
			r = nil
		}
		if o.Op != control.Status {
			slog.Debug("carried out a request", "op", o.Op, "state", reply.State, "error", reply.Error)
		}
		send(report{o.Slot, reply})
	}
	if r != nil {
		r.Close()
	}
}
