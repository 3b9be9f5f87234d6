package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func wantNoStackTrace(t *testing.T, result mpitest.Result) {
	t.Helper()
	if strings.Contains(result.Stderr, "goroutine") || strings.Contains(result.Stderr, "runtime") {
		t.Errorf("a stack trace:\n%.1000s", result.Stderr)
	}
}

func TestOutOfFileDescriptors(t *testing.T) {
	job := startRing(t, anyBuild(t), 2)
	for _, limit := range []int{4, 5, 6, 7, 8, 12, 30, 64} {
		for code, args := range map[int][]string{121: {"dump", "--once", job.PID()}, 0: {"run", "true"}} {
			result := run(t, append([]string{"prlimit", fmt.Sprint("--nofile=", limit), mpitest.Binary(t)}, args...)...)
			wantNoStackTrace(t, result)
			if limit == 64 && result.Code != code {
				t.Errorf("%s with %d descriptors: %+v", args[0], limit, result)
			} else if limit < 64 {
				wantExit(t, result, 125, "too many open files", "ulimit -n")
			}
		}
	}
}

func TestOutOfMemoryIsAMessage(t *testing.T) {
	// Zstandard frames can be strung together: this is 1.5 GB of JSON.
	compressor, err := zstd.NewWriter(nil)
	mpitest.Must(t, err)
	filler := compressor.EncodeAll(bytes.Repeat([]byte("a"), 15e6), nil)
	bomb := filepath.Join(t.TempDir(), "bomb.json.zst")
	mpitest.Must(t, os.WriteFile(bomb, append(compressor.EncodeAll([]byte(`{"tool":"`), nil), bytes.Repeat(filler, 100)...), 0o644))

	for _, limit := range []string{"--data=400000000", "--as=4000000000"}[:mpitest.Rounds(1, 2)] {
		result := run(t, "prlimit", limit, mpitest.Binary(t), "report", bomb)
		wantExit(t, result, 125, "out of memory", "ulimit -")
		wantNoStackTrace(t, result)
	}
}

func TestRunUnderAMemoryLimit(t *testing.T) {
	limited := []string{"prlimit", "--as=16000000000", mpitest.Binary(t), "run", "-o", "out.json", "--"}
	t.Run("passes streams and status on", func(t *testing.T) {
		job := mpitest.Start(t, os.Environ(), append(limited, "sh", "-c", "env | grep PDBG_GUARD; echo out; echo err >&2; exit 2")...)
		if code := job.Wait(); code != 2 || job.Stdout.String() != "out\n" || job.Stderr.String() != "err\n" {
			t.Errorf("exit code %d, stdout %q, stderr %q", code, &job.Stdout, &job.Stderr)
		}
	})
	t.Run("takes a snapshot at a signal", func(t *testing.T) {
		mpitest.OnlyInFull(t)
		c := anyBuild(t)
		job := supervised{mpitest.Start(t, c.Env(), append(limited, c.Command(2, c.Compile(t, failSource), "sleep")...)...), t}
		job.Await("ready", 2)
		mpitest.Must(t, job.Cmd.Process.Signal(syscall.SIGTERM))
		wantFinding(t, job.outcome(-1, snapshot.Stalled), snapshot.Straggler, 1)
	})
}
