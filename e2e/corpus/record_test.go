package corpus

import (
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// record keeps one snapshot for each program and family of MPI.
func record(t *testing.T, folder, program string, c mpitest.Config, s *snapshot.Snapshot) {
	mpitest.Record(t, folder, program+"-"+string(c.Family), s)
}
