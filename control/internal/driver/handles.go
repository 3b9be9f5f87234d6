package driver

import (
	"cmp"
	"sync"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// describeHandles returns the function for eval.Scope.Handle. It reads the rank's queues
// at its first use, and so holds for one stop.
func (r *Rank) describeHandles() func(kind string, handle uint64) string {
	read := sync.OnceValue(func() msgq.Handles {
		p := &msgq.Process{Memory: r.process.Memory(), Getenv: r.process.Getenv}
		for _, m := range r.process.Modules() {
			p.Modules = append(p.Modules, m)
		}
		r.process.Writable(func(start, end uint64) { p.Writable = append(p.Writable, msgq.Range{Start: start, End: end}) })
		return plugins.Bind(p).Read(p.Memory, nil).Handles
	})
	return func(kind string, handle uint64) string {
		handles := read()
		if handles == nil {
			return ""
		}
		switch kind {
		case "communicator":
			return describeComm(handles.Comm(handle))
		case "request":
			return describeRequest(handles.Request(handle))
		case "datatype":
			if size, ok := handles.Datatype(handle); ok {
				return "datatype of " + wording.Bytes(size)
			}
		}
		return ""
	}
}

func describeComm(c *snapshot.Comm) string {
	if c == nil {
		return ""
	}
	text := c.Name + ": " + wording.Ranks(c.Members)
	if !c.Remote.IsZero() {
		text += " with " + wording.Ranks(c.Remote)
	}
	if c.Foreign {
		text += ", and processes of another job"
	}
	return text
}

func describeRequest(r msgq.Request) string {
	words := wording.NewJob(&snapshot.Job{})
	switch {
	case r.Op != nil:
		return "pending " + map[snapshot.List]string{snapshot.ListSends: "send ", snapshot.ListReceives: "receive "}[r.List] + words.Op(r.Op, r.List)
	case r.Collective != nil:
		return "pending " + cmp.Or(r.Collective.Name, "collective") + " on " + r.Collective.Comm
	case r.Pending:
		return "pending request"
	}
	return "request with nothing pending"
}
