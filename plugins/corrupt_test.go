package plugins_test

import (
	"encoding/binary"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// editSize is the length of one edit of a recording: which word, how, and an operand.
const editSize = 3 + 1 + 8

// damage edits words of the recording, and returns the function that undoes that.
func (r *recording) damage(edits []byte) (undo func()) {
	word := func(addr uint64) []byte { return r.Pages[addr/pageSize][addr%pageSize:][:8] }
	pick := func(n uint64) uint64 { return r.Steering[n%uint64(len(r.Steering))] }
	var undos []func()
	for ; len(edits) >= editSize; edits = edits[editSize:] {
		place, operand := uint64(binary.LittleEndian.Uint32(edits)&0xffffff), binary.LittleEndian.Uint64(edits[4:])
		addr := pick(place)
		old := binary.LittleEndian.Uint64(word(addr))
		values := []uint64{
			// Absurd counts.
			0, ^uint64(0), 1<<31 - 1, 1 << (operand % 64), old&^0xffffffff | operand&0xfffff, old&0xffffffff | operand&0xfffff<<32,
			// Cycles, and links into other lists.
			addr, addr - operand%32*8, pick(operand), binary.LittleEndian.Uint64(word(pick(operand))), binary.LittleEndian.Uint64(word(pick(place + operand%64))),
			// Wild pointers.
			old ^ 1<<(operand%64), operand,
		}
		binary.LittleEndian.PutUint64(word(addr), values[int(edits[3])%len(values)])
		undos = append(undos, func() { binary.LittleEndian.PutUint64(word(addr), old) })
	}
	return func() {
		for _, undo := range slices.Backward(undos) {
			undo()
		}
	}
}

// randomEdits returns up to 20 edits.
func randomEdits(seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	edits := make([]byte, editSize*(1+random.IntN(20)))
	for i := range edits {
		edits[i] = byte(random.Uint32())
	}
	return edits
}

// victim is a recording, and a reader that was bound before any damage.
type victim struct {
	*recording
	bound       msgq.Reader
	generations int
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// survive checks that reading a damaged recording takes bounded memory and has
// an honest result. By the value of when, the damage comes before the layouts
// are learnt, before the reader is bound, or after both.
func (v *victim) survive(t *testing.T, when uint8, edits []byte) snapshot.Coverage {
	const allowed = 256 << 20
	defer v.damage(edits)()
	before, reader := allocated(), v.bound
	switch {
	case when%32 == 0:
		v.generations++
		reader = v.bind(v.generations)
	case when%4 == 0:
		reader = v.bind(0)
	}
	q := v.read(reader)
	if (q.Coverage == snapshot.CoverageNone) != (q.Sends == nil) || (q.Coverage == snapshot.CoverageComplete) != (q.Note == "") {
		t.Errorf("%s: coverage is %s with %d sends and the note %q", v.Name, q.Coverage, len(q.Sends), q.Note)
	}
	if used := allocated() - before; used > allowed {
		t.Errorf("%s: the read allocated %d MiB", v.Name, used>>20)
	}
	return q.Coverage
}

func TestCorruptQueuesAreSurvived(t *testing.T) {
	mpitest.EachOf(t, 4, replayable(t), func(t *testing.T, c mpitest.Config) {
		r := recordingOf(t, c)
		v, noticed := &victim{recording: r, bound: r.bind(0)}, 0
		for i := range uint64(75 * len(seeds())) {
			if v.survive(t, uint8(i), randomEdits(seed.Value()+i)) == snapshot.CoverageNone {
				noticed++
			}
		}
		if noticed == 0 {
			t.Error("no damage was noticed")
		}
	})
}

// FuzzQueues damages the memory of a real rank of each engine. The jobs have
// ended before the fuzzing begins.
func FuzzQueues(f *testing.F) {
	var victims []*victim
	for i, c := range replayable(f) {
		r := recordingOf(f, c)
		victims = append(victims, &victim{recording: r, bound: r.bind(0)})
		if q := r.read(victims[i].bound); len(q.Receives) == 0 {
			f.Fatalf("%s cannot be replayed: %s", r.Name, q.Note)
		}
		for _, when := range []uint8{0, 1, 4} {
			f.Add(uint8(i), when, randomEdits(uint64(when)))
		}
	}
	f.Fuzz(func(t *testing.T, engine, when uint8, edits []byte) {
		victims[int(engine)%len(victims)].survive(t, when, edits)
	})
}
