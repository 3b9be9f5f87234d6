package mpitest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// The jobs here do not spin, so they take a lock of their own.
func startSleeper(t *testing.T) *Job {
	t.Setenv("PDBG_TEST_CACHE", t.TempDir())
	return Start(t, os.Environ(), "sleep", "600")
}

func TestSignalRefusesOtherProcesses(t *testing.T) {
	job := startSleeper(t)
	for _, pid := range []int{0, -1, 1, os.Getpid(), os.Getppid()} {
		if job.signal(pid, 0) == nil { // signal 0 is not sent
			t.Errorf("process %d may be signalled", pid)
		}
	}
	job.Signal(job.Cmd.Process.Pid, syscall.SIGTERM)
	if code := job.Wait(); code != -1 {
		t.Errorf("the job exited %d", code)
	}
}

func TestJournalNamesEachTestOnce(t *testing.T) {
	startSleeper(t)
	Exclusive(t)
	t.Run("inner", func(t *testing.T) { Exclusive(t) })
	text, err := os.ReadFile(filepath.Join(Cache(), "journal"))
	Must(t, err)
	line := `\S+ load=[\d.]+ MemAvailable=[1-9]\d*M \S+ ` + t.Name()
	if !regexp.MustCompile(`^` + line + `\n` + line + `/inner\n$`).Match(text) {
		t.Errorf("the journal is\n%s", text)
	}
}

func TestOutputIsBounded(t *testing.T) {
	var output Output
	chunk := make([]byte, outputLimit/2+1)
	for range 2 {
		if n, err := output.Write(chunk); n != len(chunk) || err != nil {
			t.Fatalf("wrote %d bytes: %v", n, err)
		}
	}
	if rest := strings.TrimLeft(output.String(), "\x00"); output.buf.Len() != outputLimit || !strings.Contains(rest, "2 more bytes") {
		t.Errorf("kept %d bytes, and then %q", output.buf.Len(), rest)
	}
}
