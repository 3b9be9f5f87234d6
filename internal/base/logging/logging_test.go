package logging

import (
	"io"
	"log/slog"
	"strings"
	"testing"
)

func capture(t *testing.T) *strings.Builder {
	var log strings.Builder
	To(&log)
	t.Cleanup(func() { To(nil) })
	return &log
}

func TestLinesAreEscaped(t *testing.T) {
	log := capture(t)
	const hostile = "a\x1b[2J\n\x7f\u202eb"
	slog.Debug(hostile, "name", hostile)
	Relay(hostile, "node", hostile)
	if got := log.String(); strings.Count(got, "\n") != 2 || strings.ContainsAny(got, "\x1b\x7f\u202e") {
		t.Errorf("the log is %q", got)
	}
}

func TestHelperOutput(t *testing.T) {
	log := capture(t)
	helper := &HelperOutput{Name: "pmix"}
	for _, piece := range []string{"time=1 msg=con", "necting\nsegfault\nlater\n", strings.Repeat("x", 3*maxLine)} {
		_, _ = io.WriteString(helper, piece)
	}
	if got := helper.Complaint(); got != "segfault" {
		t.Errorf("the complaint is %q", got)
	}
	got := log.String()
	if !strings.HasPrefix(got, "time=1 msg=connecting helper=\"pmix\"\n") || !strings.Contains(got, "text=later") || len(got) > 2*maxLine {
		t.Errorf("the log is %q", got)
	}
}

func TestBufferIsBounded(t *testing.T) {
	var buffer Buffer
	for range maxBuffered + 7 {
		_, _ = io.WriteString(&buffer, "line\n")
	}
	lines := buffer.Take()
	if len(lines) != maxBuffered+1 || !strings.Contains(lines[maxBuffered], "dropped=7") || buffer.Take() != nil {
		t.Errorf("%d lines, the last %q", len(lines), lines[len(lines)-1])
	}
}
