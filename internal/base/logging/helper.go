package logging

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"sync"
)

const (
	// helperVariable tells a helper process to log on its standard error.
	helperVariable = "PDBG_HELPER_LOG"
	// linePrefix is how each line of a log begins.
	linePrefix = "time="
	// maxLine is the length at which a helper's line is cut.
	maxLine = 4096
)

// HelperEnv returns the environment entry that has a helper log if this process does.
func HelperEnv() string {
	if Enabled() {
		return helperVariable + "=1"
	}
	return helperVariable + "="
}

// InHelper starts the log of a helper process, if its parent asked for one.
func InHelper() {
	if os.Getenv(helperVariable) == "" {
		To(nil)
		return
	}
	To(os.Stderr)
}

// HelperOutput is the standard error of a helper process. It adds each line to the log.
type HelperOutput struct {
	// Name is the helper's name in the log.
	Name string

	mu        sync.Mutex
	partial   []byte
	complaint string
}

func (h *HelperOutput) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for piece := range bytes.Lines(data) {
		h.partial = append(h.partial, piece[:min(len(piece), maxLine-len(h.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			h.endLine()
		}
	}
	return len(data), nil
}

func (h *HelperOutput) endLine() {
	line := strings.TrimSpace(string(h.partial))
	h.partial = h.partial[:0]
	switch {
	case strings.HasPrefix(line, linePrefix):
		Relay(line, "helper", h.Name)
	case line != "":
		slog.Debug("a helper wrote to standard error", "text", line, "helper", h.Name)
		if h.complaint == "" {
			h.complaint = line
		}
	}
}

// Complaint returns the first line that is not from the helper's log, or "".
// Call it once the helper has exited.
func (h *HelperOutput) Complaint() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endLine()
	return h.complaint
}
