package facts

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// FailingThread returns the thread of the job's failure, which must be a rank's. That is the main
// thread if it is not known which failed, and nil if none was read.
func (j *Job) FailingThread() *snapshot.Thread {
	fail := j.Snapshot.Failure
	threads := j.Rank(fail.Rank).Threads
	if len(threads) == 0 {
		return nil
	}
	return &threads[max(0, slices.IndexFunc(threads, func(t snapshot.Thread) bool { return t.ID == fail.Thread }))]
}
