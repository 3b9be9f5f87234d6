// Package controller stops, steps and inspects ranks on this node.
//
// A helper process is the tracer of the ranks under control. When the process that
// started it ends, for whatever reason, it removes its breakpoints and detaches.
package controller

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/driver"
)

// Target is a rank on this node.
type Target struct {
	Job       string
	Rank, PID int
	// Core is its core file, for OfCores.
	Core string
}

// Controller controls some ranks. It is safe for concurrent use.
type Controller struct {
	ranks []*rank

	mu     sync.Mutex
	helper *helper // nil until it is needed
	closed bool
}

type rank struct {
	Target
	slot   int
	mu     sync.Mutex
	helper *helper // nil while the rank is free
	// last is the reply of a rank that has exited.
	last *control.Reply
	// These are set for a core file.
	core   *attach.Process
	frozen *driver.Rank
}

// New returns a controller that holds none of the ranks yet.
func New(targets []Target) *Controller {
	c := &Controller{}
	for slot, t := range targets {
		c.ranks = append(c.ranks, &rank{Target: t, slot: slot})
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
	request.File = strings.ReplaceAll(request.File, control.RankMark, strconv.Itoa(r.Rank))
	if r.frozen != nil {
		return answer(r.frozen, request)
	}
	if r.helper == nil {
		if !request.Op.TakesControl() {
			return control.Reply{State: control.Free}
		}
		var err error
		r.helper, err = c.liveHelper(ctx)
		if err != nil {
			return control.Reply{State: control.Free, Error: err.Error()}
		}
	}
	reply := r.helper.ask(order{r.slot, r.PID, r.Rank, request})
	if reply.State == control.Exited {
		r.last = &control.Reply{State: control.Exited, Reason: reply.Reason}
	}
	if reply.State == control.Free || reply.State == control.Exited {
		r.helper = nil
	}
	return reply
}

func (c *Controller) liveHelper(ctx context.Context) (_ *helper, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil || c.closed {
		return nil, errors.New("interrupted")
	}
	if c.helper == nil || c.helper.ended() {
		c.helper, err = startHelper(c.ranks)
	}
	return c.helper, err
}

// Close frees every rank, and returns once they all run again.
func (c *Controller) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.helper != nil {
		c.helper.orders.Close()
		<-c.helper.done
	}
	for _, r := range c.ranks {
		if r.core != nil && !c.closed {
			r.core.Close()
		}
	}
	c.closed = true
}
