package diagnose

import "github.com/pdbg/pdbg/snapshot"

// ApplyUnfinished corrects a diagnosis with the knowledge that the jobs' command
// is still running. That no live rank was seen then does not mean Finished: the
// verdict becomes Running, with why as its one doubt. Other verdicts stand.
func ApplyUnfinished(diagnosed *snapshot.Snapshot, why string) {
	if diagnosed.Verdict == snapshot.Finished {
		diagnosed.Verdict, diagnosed.Doubts = snapshot.Running, []string{why}
	}
}
