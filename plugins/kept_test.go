package plugins_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// Recordings are kept in the test cache and not in the source tree, since they
// hold pages of the MPI libraries' own data and name their files.

// keptFile returns where the recording of random.c on a configuration is kept.
func keptFile(t testing.TB, c mpitest.Config) string {
	source, err := os.ReadFile(mpitest.Source("queues/random.c"))
	mpitest.Must(t, err)
	return filepath.Join(mpitest.Cache(), "recordings", fmt.Sprintf("%s-%.4x", c, sha256.Sum256(source)))
}

// keptRecording is a recording with the sizes and times of the files that it needs.
type keptRecording struct {
	Recording *recording
	Files     string
}

func (r *recording) files() (stamps string) {
	for _, m := range r.Modules {
		if info, err := os.Stat(m.File); err == nil {
			stamps += fmt.Sprintln(m.File, info.Size(), info.ModTime().Unix())
		}
	}
	return stamps
}

// loadKept returns a kept recording, or nil if there is none that holds all that
// today's reader asks for.
func loadKept(file string) *recording {
	var kept keptRecording
	saved, err := os.ReadFile(file)
	if err != nil || gob.NewDecoder(bytes.NewReader(saved)).Decode(&kept) != nil || kept.Files != kept.Recording.files() {
		return nil
	}
	r := kept.Recording
	q := r.read(r.bind(0))
	if r.missed || slices.ContainsFunc(r.Modules, func(m *recordedModule) bool { return m.missed }) || q.Coverage == snapshot.CoverageNone {
		return nil // recording anew shows whether the reader is at fault
	}
	return r
}

// recordingOf returns the kept recording of a configuration, and makes it if need be.
func recordingOf(t testing.TB, c mpitest.Config) *recording {
	file := keptFile(t, c)
	if r := loadKept(file); r != nil {
		return r
	}
	r := record(t, c, randomRanks, "random.c", "1", randomOperations)
	var saved bytes.Buffer
	mpitest.Must(t, gob.NewEncoder(&saved).Encode(keptRecording{r, r.files()}))
	mpitest.Must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	partial := fmt.Sprint(file, ".", os.Getpid())
	mpitest.Must(t, os.WriteFile(partial, saved.Bytes(), 0o600))
	mpitest.Must(t, os.Rename(partial, file))
	return r
}

// replayable returns a configuration for each engine and provider. A short run
// takes those with a kept recording, and a few more.
func replayable(t testing.TB) []mpitest.Config {
	all := mpitest.Configs(t, mpitest.OpenMPI, "ob1", "ucx", "cm")
	if mpitest.Has(mpitest.MPICH) {
		all = append(all, mpitest.Configs(t, mpitest.MPICH, "shm", "ucx", "ofi-sockets", "ofi-rxm")...)
	}
	// The system's MPICH has only UCX.
	all = slices.DeleteFunc(all, func(c mpitest.Config) bool { return c.Name == "mpich-system" && c.Engine != "ucx" })
	return slices.DeleteFunc(all, func(c mpitest.Config) bool {
		_, err := os.Stat(keptFile(t, c))
		always := c.String() == "openmpi-system_ob1" || c.String() == "mpich-system_ucx" || c.String() == "mpich-5_shm"
		return err != nil && !always && !mpitest.Full()
	})
}

// A sender's envelope may be with its receiver, so one rank shows only the other two lists exactly.
func TestRecordingsAreReadExactly(t *testing.T) {
	mpitest.Each(t, replayable(t), func(t *testing.T, c mpitest.Config) {
		r := recordingOf(t, c)
		rank, record := &snapshot.Rank{Queues: r.read(r.bind(0))}, parseRecord(t, r.Posted)
		if len(record) == 0 {
			t.Fatal("the rank posted nothing")
		}
		for _, fault := range compare(rank, record, snapshot.ListReceives, snapshot.ListUnexpected) {
			t.Error(fault)
		}
	})
}
