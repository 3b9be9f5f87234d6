package machine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

const lastWords = "cell 17 has a negative volume"

func TestAnAbortQuotesTheLastOutput(t *testing.T) {
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		program := compile(t, c.Build, "limits.c")
		t.Run("from the rank's own file", func(t *testing.T) {
			job := start(t, c, setting{}, "sh", "-c", `exec "$@" >rank$$.log 2>&1`, "sh", program, "last_words")
			job.release()
			job.outcome()
			wantWords(t, job.Stderr.String(), "Last output of rank 1", "| "+lastWords, "| reading the mesh", "!hunter2")
			saved, err := os.ReadFile(job.saved)
			mpitest.Must(t, err)
			wantWords(t, string(saved), "!"+lastWords, "!reading the mesh")
		})
		t.Run("from the job's file, saved with --locals", func(t *testing.T) {
			job := start(t, c, setting{flags: "--locals", redirect: ">job.log 2>&1"}, program, "last_words")
			job.release()
			s := job.outcome()
			if f := s.Jobs[0].Failure; f == nil || f.Locals == nil {
				log, _ := os.ReadFile(filepath.Join(job.Cmd.Dir, "job.log"))
				t.Fatalf("nothing was quoted:\n%s", log)
			}
			wantWords(t, strings.Join(s.Jobs[0].Failure.Locals.JobOutput, "\n"), lastWords, "!hunter2", "!MPI_ABORT was invoked")
			log, err := os.ReadFile(filepath.Join(job.Cmd.Dir, "job.log"))
			mpitest.Must(t, err)
			wantWords(t, string(log), "\n"+lastWords, "Last output of the job", "| "+lastWords)
		})
		if openMPI(c) { // it gives each rank a terminal, and so a buffer for one line
			t.Run("from the rank's buffer", func(t *testing.T) {
				job := start(t, c, setting{}, program, "last_words")
				job.release()
				job.outcome()
				wantWords(t, job.Stderr.String(), "Last output of rank 1\n  | reading the mesh\n")
			})
		}
	})
}
