// Package outline tells a new diagnosis from one that was given already.
package outline

import (
	"fmt"

	"github.com/pdbg/pdbg/snapshot"
)

// Of is the same for two diagnoses of the same trouble.
func Of(s *snapshot.Snapshot) string {
	key := string(s.Verdict)
	for _, f := range s.Findings {
		key += fmt.Sprint(f.Job, f.Kind, f.Ranks)
	}
	return key
}
