// Package controller stops, steps and inspects ranks on this node, through Delve.
//
// Each rank under control has a helper process of its own as its tracer. When the
// process that started the helper ends, for whatever reason, the helper removes
// its breakpoints and detaches.
package controller

import (
	"context"
	"runtime"
	"sync"

	"github.com/pdbg/pdbg/internal/control"
)

// Target is a rank on this node.
type Target struct {
	Job       string
	Rank, PID int
}

// Controller controls some ranks. It is safe for concurrent use.
type Controller struct {
	ranks []*rank
	// attaching bounds the helpers that start at once: each reads debug information.
	attaching chan struct{}
}

type rank struct {
	Target
	mu     sync.Mutex
	helper *helper // nil while the rank is free
	// last is the reply of a rank that has exited.
	last   *control.Reply
	closed bool
}

// New returns a controller that holds none of the ranks yet.
func New(targets []Target) *Controller {
	c := &Controller{attaching: make(chan struct{}, runtime.NumCPU())}
	for _, t := range targets {
		c.ranks = append(c.ranks, &rank{Target: t})
	}
	return c
}

// Do carries out a request on those of its ranks that the controller has, and
// returns their replies in the order of the targets. A failure on one rank is
// in its reply; the error is the context's.
func (c *Controller) Do(ctx context.Context, request control.Request) ([]control.Reply, error) {
	var chosen []*rank
	for _, r := range c.ranks {
		if (request.Job == "" || request.Job == r.Job) && request.Ranks.Contains(r.Rank) {
			chosen = append(chosen, r)
		}
	}
	replies := make([]control.Reply, len(chosen))
	var wg sync.WaitGroup
	for i, r := range chosen {
		wg.Go(func() {
			replies[i] = c.do(ctx, r, request)
			replies[i].Job, replies[i].Rank = r.Job, r.Rank
		})
	}
	wg.Wait()
	return replies, ctx.Err()
}

func (c *Controller) do(ctx context.Context, r *rank, request control.Request) control.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last != nil {
		return *r.last
	}
	if r.helper == nil {
		if !request.Op.TakesControl() {
			return control.Reply{State: control.Free}
		}
		c.attaching <- struct{}{}
		defer func() { <-c.attaching }()
		if ctx.Err() != nil || r.closed {
			return control.Reply{State: control.Free, Error: "interrupted"}
		}
		var err error
		r.helper, err = startHelper(r.PID)
		if err != nil {
			return control.Reply{State: control.Free, Error: err.Error()}
		}
	}
	reply := r.helper.ask(request)
	if reply.State == control.Exited {
		r.last = &control.Reply{State: control.Exited, Reason: reply.Reason}
	}
	if reply.State == control.Free || reply.State == control.Exited {
		r.helper.close()
		r.helper = nil
	}
	return reply
}

// Close frees every rank, and returns once they all run again.
func (c *Controller) Close() {
	var wg sync.WaitGroup
	for _, r := range c.ranks {
		wg.Go(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.closed = true
			if r.helper != nil {
				r.helper.close()
				r.helper = nil
			}
		})
	}
	wg.Wait()
}
