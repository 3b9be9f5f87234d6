package readers

import (
	"fmt"
	"io"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// guarded keeps a fault in a plug-in from costing more than one rank's queues.
type guarded struct {
	msgq.Reader
	fault error
}

// Bind is plugins.Bind, with a reader that does not panic.
func Bind(p *msgq.Process) msgq.Reader {
	g := &guarded{}
	g.fault = attempt(func() { g.Reader = plugins.Bind(p) })
	return g
}

func attempt(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("pdbg failed while reading the queues (%v); please report this with the snapshot", r)
		}
	}()
	f()
	return nil
}

func (g *guarded) Prepare(mem io.ReaderAt) {
	if p, ok := g.Reader.(msgq.Preparer); ok && g.fault == nil {
		g.fault = attempt(func() { p.Prepare(mem) })
	}
}

func (g *guarded) Read(mem io.ReaderAt, threads []msgq.Thread) (state msgq.State) {
	err := g.fault
	if err == nil {
		err = attempt(func() { state = g.Reader.Read(mem, threads) })
	}
	if err != nil {
		return msgq.State{Queues: snapshot.UnknownQueues(err.Error())}
	}
	return state
}

func (g *guarded) Progress(mem io.ReaderAt) (digest string) {
	if g.fault == nil {
		_ = attempt(func() { digest = g.Reader.Progress(mem) }) // the digest stays unknown
	}
	return digest
}
