// Package plugins picks the reader for a rank's MPI library and engine.
package plugins

import (
	"io"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// Bind does all the preparation that needs no stop, and returns the reader
// for the process. If the queues cannot be read, the reader says why. It is
// safe for concurrent use. A process that has since loaded libraries or
// finished MPI_Init must be bound again.
func Bind(_ *msgq.Process) msgq.Reader {
	return unread("no plug-in knows this MPI library")
}

// unread is the reader of a library that no plug-in knows.
type unread string

func (u unread) Read(io.ReaderAt, []msgq.Thread) msgq.State {
	return msgq.State{Queues: snapshot.UnknownQueues(string(u))}
}

func (unread) Progress(io.ReaderAt) string { return "" }
