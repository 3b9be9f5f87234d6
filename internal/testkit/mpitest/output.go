package mpitest

import (
	"bytes"
	"fmt"
	"sync"
)

// outputLimit bounds the memory that a job which prints in a loop can take.
const outputLimit = 64 << 20

// Output collects what a job writes to one stream, up to a limit.
type Output struct {
	mu      sync.Mutex
	buf     bytes.Buffer
	dropped int
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept := min(len(p), outputLimit-o.buf.Len())
	o.buf.Write(p[:kept])
	o.dropped += len(p) - kept
	return len(p), nil
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dropped > 0 {
		return fmt.Sprintf("%s\n[%d more bytes were dropped]\n", &o.buf, o.dropped)
	}
	return o.buf.String()
}
