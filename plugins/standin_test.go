package plugins_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// These tests alter the recording of a real rank to stand in for a library that
// cannot be installed.

func TestDerivativeShowsNoWrongQueue(t *testing.T) {
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-5"), Engine: "shm"}
	c.Need(t)
	for i, vendor := range []struct {
		what, from, to, name string
		// lacks starts the symbols that the library does not have.
		lacks []string
	}{
		{"its own banner", "MPICH Version", "Other Version", "MPICH derivative 5.0.2", nil},
		{"its own number", "\x005.0.2\x00", "\x004.1.2\x00", "MPICH derivative 4.1.2", []string{"MPII_Version"}},
		{"nothing that gives it away", "\x005.0.2\x00", "\x004.1.2\x00", "MPICH 4.1.2", []string{"MPII_Version", "PMPI"}},
	} {
		r := recordingOf(t, c)
		library := mpiLibrary(r)
		rodata, _ := library.Section(".rodata")
		library.sections[".rodata"] = bytes.ReplaceAll(rodata, []byte(vendor.from), []byte(vendor.to))
		for _, start := range vendor.lacks {
			maps.DeleteFunc(library.Symbols, func(name string, _ msgq.Range) bool { return strings.HasPrefix(name, start) })
		}
		// No other test uses this generation, so the library is learnt anew.
		s := r.bind(-1-i).Read(r, []msgq.Thread{r.Thread})
		if q := s.Queues; s.Product != vendor.name || q.Receives != nil || q.Unexpected != nil || !strings.Contains(q.Note, "--calibrate") {
			t.Errorf("with %s, %s has %d receives, %d unexpected messages and the note %q", vendor.what, s.Product, len(q.Receives), len(q.Unexpected), q.Note)
		}
	}
}

// Open MPI 6 lets UCX serve the communicators of sessions. What marks one is the
// word after the pointer to its name.
func TestSendsOnUCXNameNoCommunicatorBesideASession(t *testing.T) {
	c := mpitest.Config{Build: mpitest.NewBuild("openmpi-5"), Engine: "ucx"}
	c.Need(t)
	r := recordingOf(t, c)
	before := r.read(r.bind(0))
	for _, addr := range r.Steering {
		word, name := r.Pages[addr/pageSize][addr%pageSize:], make([]byte, len("copy\x00"))
		_, err := r.ReadAt(name, int64(binary.LittleEndian.Uint64(word)))
		if err == nil && string(name) == "copy\x00" {
			r.Pages[(addr+8)/pageSize][(addr+8)%pageSize] = 1
		}
	}
	q := r.read(r.bind(0))
	if len(before.Sends) == 0 || len(q.Sends) != len(before.Sends) || !q.HasGap(snapshot.GapCommunicator) ||
		slices.ContainsFunc(q.Sends, func(op snapshot.Op) bool { return op.CommID != "" }) {
		t.Errorf("of %d sends there are %+v, with the note %q", len(before.Sends), q.Sends, q.Note)
	}
}

// A request in use can hold what reads as the allocator of requests: a count of 11
// beside the upper half of an address. It depends on where the rank was mapped.
func TestLookAlikeOfTheRequestPoolHidesNoQueue(t *testing.T) {
	c := mpitest.Config{Build: mpitest.NewBuild("mpich-5"), Engine: "shm"}
	c.Need(t)
	r := recordingOf(t, c)
	data := mpiLibrary(r).Data
	page := data.End/pageSize - 1
	for !bytes.Equal(r.Pages[page], make([]byte, pageSize)) && page > data.Start/pageSize {
		page--
	}
	const kindAndSize, array, length = 40, 48, 56
	for offset, value := range map[int]uint64{kindAndSize: 0x7f78<<32 | 11, array: data.Start, length: 1} {
		binary.LittleEndian.PutUint64(r.Pages[page][offset:], value)
	}
	rank := &snapshot.Rank{Queues: r.read(r.bind(-10))}
	for _, fault := range compare(rank, parseRecord(t, r.Posted), snapshot.ListReceives, snapshot.ListUnexpected) {
		t.Error(fault)
	}
}

func mpiLibrary(r *recording) *recordedModule {
	return r.Modules[slices.IndexFunc(r.Modules, func(m *recordedModule) bool { return strings.Contains(m.File, "/libmpi.") })]
}
