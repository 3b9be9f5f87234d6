package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/parting"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/controller"
)

// Command is a request to control ranks or, if Read or Question is set, to read some.
type Command struct {
	control.Request
	Read     *MemoryRange
	Question *parting.Question
}

// MemoryRange is a range of a rank's memory.
type MemoryRange struct {
	Address uint64
	Length  int
}

// Answer is one node's to a Command.
type Answer struct {
	Replies []control.Reply
	Memory  []byte
	Answers []parting.Answer
}

// controlled is what a node needs while ranks are under run control.
type controlled struct {
	*controller.Controller
	// watchers are other runs of pdbg, which leave the ranks alone until these
	// are closed.
	watchers []io.Closer
}

// Control is Do for commands and answers in JSON.
func (n *Node) Control(ctx context.Context, encoded []byte) ([]byte, error) {
	var command Command
	if err := json.Unmarshal(encoded, &command); err != nil {
		return nil, err
	}
	answer, err := n.Do(ctx, command)
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

// Do carries out a command on those of its ranks that are on this node.
func (n *Node) Do(ctx context.Context, command Command) (Answer, error) {
	if command.Question != nil {
		return Answer{Answers: n.answer(ctx, *command.Question)}, nil
	}
	if command.Read != nil {
		return n.readMemory(command)
	}
	if command.Op == control.Watch && n.config.NoWatchpoints {
		return Answer{}, errors.New("`watch` needs a hardware watchpoint; leave out --no-watchpoints")
	}
	if command.Op == control.Watch {
		n.mu.Lock()
		n.lendDebugRegisters(1) // never undone: the kernel keeps a tracer's registers until the thread ends
		n.mu.Unlock()
	}
	replies, err := n.controller(command.Op).Do(ctx, command.Request)
	if command.Op != control.Status {
		n.noteHeld(command.Op, replies)
	}
	return Answer{Replies: replies}, err
}

// noteHeld lets looks use the registers, states and stacks that a pause has given, until the next request.
func (n *Node) noteHeld(op control.Op, replies []control.Reply) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if r.opened != nil {
				r.opened.Process.SetHeld(nil)
				r.opened.Traced = nil
			}
		}
		for i, reply := range replies {
			r, registers := j.ranks[reply.Rank], map[int][]uint64{}
			for k, t := range reply.Threads {
				if t.Registers != nil && reply.Job == j.found.ID {
					registers[t.ID], replies[i].Threads[k].Registers = t.Registers, nil
				}
			}
			if r == nil || reply.Job != j.found.ID {
				continue
			}
			if op == control.Pause {
				n.open(j, r)
			}
			if r.opened == nil {
				continue
			}
			if len(registers) > 0 {
				r.opened.Process.SetHeld(registers)
			}
			if op == control.Pause {
				r.opened.Traced = tracedBy(reply)
			}
		}
	}
}

// tracedBy returns what the reply to a pause says of a rank, or nil if the rank is not under control.
func tracedBy(reply control.Reply) *capture.Traced {
	if reply.State != control.Running && reply.State != control.Stopped {
		return nil
	}
	traced := &capture.Traced{Running: reply.State == control.Running}
	if i := slices.IndexFunc(reply.Threads, func(t control.Thread) bool { return t.Selected }); i >= 0 {
		traced.Thread, traced.Frames = reply.Threads[i].ID, reply.Frames
	}
	return traced
}

// targets lists the live ranks.
func (n *Node) targets() (targets []controller.Target) {
	if n.starting() {
		n.search()
	}
	for _, j := range n.jobs {
		for number := range j.found.Ranks {
			if r := j.ranks[number]; r != nil && r.live() {
				targets = append(targets, controller.Target{Job: j.found.ID, Rank: number, PID: r.PID})
			}
		}
	}
	return targets
}

// controller returns the node's controller. The first request that takes
// control makes it, and gets whoever watches the ranks to let go of them.
func (n *Node) controller(op control.Op) *controller.Controller {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.controlled != nil {
		return n.controlled.Controller
	}
	targets := n.targets()
	c := controller.New(targets)
	if !op.TakesControl() {
		return c
	}
	n.controlled = &controlled{Controller: c}
	n.requireUntraced(1)
	for _, t := range targets {
		watcher := watcherOf(t.PID)
		if watcher == 0 {
			continue
		}
		// Under any other tracer, each rank's reply says what is in the way.
		conn, err := askToYield(watcher)
		slog.Debug("asked a rank's watcher to detach", "rank", t.Rank, "watcher", watcher, "error", err)
		if err == nil {
			n.controlled.watchers = append(n.controlled.watchers, conn)
		}
	}
	return c
}

// requireUntraced adds to the number of those who need the ranks untraced.
func (n *Node) requireUntraced(change int) {
	n.yielded += change
	n.releaseAll()
}

// lendDebugRegisters adds to the number of those who may need the ranks' debug registers.
func (n *Node) lendDebugRegisters(change int) {
	n.borrowers += change
	for _, j := range n.jobs {
		for _, r := range j.ranks {
			if r.opened != nil {
				r.opened.LendDebugRegisters(n.borrowers > 0)
			}
		}
	}
}

// endControl frees the ranks that are under control.
func (n *Node) endControl() {
	n.mu.Lock()
	c := n.controlled
	n.controlled = nil
	n.mu.Unlock()
	if c == nil {
		return
	}
	c.Close()
	for _, w := range c.watchers {
		w.Close()
	}
}

func (n *Node) readMemory(command Command) (Answer, error) {
	if command.Read.Length < 0 || command.Read.Length > control.MaxRead {
		return Answer{}, fmt.Errorf("at most %d bytes can be read at once", control.MaxRead)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, j := range n.jobs {
		r := j.ranks[command.Ranks.Min()]
		if r == nil || (command.Job != "" && command.Job != j.found.ID) {
			continue
		}
		n.open(j, r)
		if r.opened == nil || !r.opened.Process.Alive() {
			return Answer{}, errors.Join(r.err, attach.ErrGone)
		}
		data := make([]byte, command.Read.Length)
		read, err := r.opened.Process.Memory().ReadAt(data, int64(command.Read.Address))
		if read == 0 {
			return Answer{}, err
		}
		return Answer{Memory: data[:read]}, nil
	}
	return Answer{}, nil
}
