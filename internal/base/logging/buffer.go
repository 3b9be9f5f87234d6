package logging

import (
	"fmt"
	"strings"
	"sync"
)

// maxBuffered is how many lines a Buffer holds.
const maxBuffered = 2000

// Buffer keeps an agent's log until it can be sent with an answer.
type Buffer struct {
	mu      sync.Mutex
	lines   []string
	dropped int
}

// Write takes one line.
func (b *Buffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.lines) < maxBuffered {
		b.lines = append(b.lines, strings.TrimSuffix(string(line), "\n"))
	} else {
		b.dropped++
	}
	return len(line), nil
}

// Take empties the buffer and returns its lines.
func (b *Buffer) Take() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.lines
	if b.dropped > 0 {
		lines = append(lines, fmt.Sprintf(`msg="the log buffer was full" dropped=%d`, b.dropped))
	}
	b.lines, b.dropped = nil, 0
	return lines
}
