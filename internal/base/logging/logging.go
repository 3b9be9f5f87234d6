// Package logging is the plumbing of --log. Code logs with slog's default logger;
// this package decides where that writes, and carries the lines of helper
// processes and agents to the front end's log.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/internal/base/safetext"
)

// output is where this process's log lines go.
var output lineWriter

// lineWriter writes whole lines, with everything escaped that could steer a terminal.
type lineWriter struct {
	mu sync.Mutex
	to io.Writer // nil while the log is off
}

// Write takes one line. A log that cannot be written must not stop the work.
func (w *lineWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.to != nil {
		_, _ = io.WriteString(w.to, safetext.Line(strings.TrimSuffix(string(line), "\n"))+"\n")
	}
	return len(line), nil
}

// To sends the log to w, or turns it off if w is nil.
func To(w io.Writer) {
	output.mu.Lock()
	output.to = w
	output.mu.Unlock()
	handler := slog.DiscardHandler
	if w != nil {
		handler = slog.NewTextHandler(&output, &slog.HandlerOptions{Level: slog.LevelDebug})
	}
	slog.SetDefault(slog.New(handler))
}

// ToFile appends the log to a file; "-" is standard error.
func ToFile(path string) error {
	if path == "-" {
		To(os.Stderr)
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write the log: %w; give --log a file in a folder that you can write to, or - for standard error", err)
	}
	To(file)
	return nil
}

// Enabled reports whether the log is on.
func Enabled() bool {
	output.mu.Lock()
	defer output.mu.Unlock()
	return output.to != nil
}

// Relay adds a line of another process's log to this one, with an attribute
// that says where it is from.
func Relay(line, key, value string) {
	_, _ = fmt.Fprintf(&output, "%s %s=%q", line, key, value) // it never fails
}
