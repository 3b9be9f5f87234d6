package plugins_test

import (
	"encoding/binary"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/mpitest"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

const pageSize = 4096

// recording is the pages that reading a real rank touched.
type recording struct {
	// live is the rank's memory, until the recording is complete.
	live  io.ReaderAt
	pages map[uint64][]byte
	// touched has the words that were read on their own, which are those
	// that steer a walk.
	touched map[uint64]bool

	process msgq.Process
	threads []msgq.Thread
}

func (r *recording) ReadAt(buf []byte, addr int64) (int, error) {
	if r.live != nil && len(buf) <= 8 {
		r.touched[uint64(addr)&^7] = true
	}
	for done := 0; done < len(buf); {
		at := uint64(addr) + uint64(done)
		page := r.pages[at/pageSize]
		if page == nil && r.live != nil {
			page = make([]byte, pageSize)
			if _, err := r.live.ReadAt(page, int64(at&^(pageSize-1))); err != nil {
				return done, err
			}
			r.pages[at/pageSize] = page
		}
		if page == nil {
			return done, io.ErrUnexpectedEOF
		}
		done += copy(buf[done:], page[at%pageSize:])
	}
	return len(buf), nil
}

// record reads a rank of a job, and ends the job.
func record(t testing.TB, job *mpitest.Job) *recording {
	t.Helper()
	defer job.Kill()
	seen := job.Dump("--once").Jobs[0]
	p, err := attach.Open(seen.Ranks[0].PID)
	if err != nil {
		t.Fatal(err)
	}
	r := &recording{pages: map[uint64][]byte{}, touched: map[uint64]bool{}}
	r.process = msgq.Process{Memory: r, Size: seen.Size, Getenv: p.Getenv}
	for _, m := range p.Modules() {
		r.process.Modules = append(r.process.Modules, m)
	}
	var state msgq.State
	_, err = p.Look(func(v *attach.View) {
		thread := msgq.Thread{ID: v.Threads[0].ID, Call: "MPI_Waitany"} // the call with the most to search
		for _, f := range v.Threads[0].Frames {
			thread.Frames = append(thread.Frames, msgq.Frame{PC: f.PC, Stack: msgq.Range{Start: f.SP, End: max(f.SP, f.CFA)}, Registers: f.Registers()})
			if f.Symbol() == "main" {
				break
			}
		}
		r.live, r.threads = v.Memory, []msgq.Thread{thread}
		state = plugins.Bind(&r.process).Read(r, r.threads)
		r.live = nil
	})
	if err != nil || state.Queues.Coverage == snapshot.CoverageNone {
		t.Fatalf("recording: %v %s", err, state.Queues.Note)
	}
	return r
}

// corrupter returns a function that damages a few words of the recording, as a
// seed says, and checks that reading it ends with an honest result.
func (r *recording) corrupter() func(t *testing.T, seed uint64) snapshot.Coverage {
	words := slices.DeleteFunc(slices.Sorted(maps.Keys(r.touched)), func(addr uint64) bool { return r.pages[addr/pageSize] == nil })
	word := func(addr uint64) []byte { return r.pages[addr/pageSize][addr%pageSize:][:8] }
	bound := plugins.Bind(&r.process)
	return func(t *testing.T, seed uint64) snapshot.Coverage {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func() uint64 { return words[random.IntN(len(words))] }
		for range 1 + random.IntN(20) {
			addr := pick()
			old := binary.LittleEndian.Uint64(word(addr))
			values := []uint64{0, ^uint64(0), 1<<31 - 1, addr, pick(), binary.LittleEndian.Uint64(word(pick())), old ^ 1<<random.IntN(64), random.Uint64()}
			binary.LittleEndian.PutUint64(word(addr), values[random.IntN(len(values))])
			defer binary.LittleEndian.PutUint64(word(addr), old)
		}
		reader := bound
		if seed%4 == 0 {
			reader = plugins.Bind(&r.process)
		}
		reader.Progress(r)
		q := reader.Read(r, r.threads).Queues
		if (q.Coverage == snapshot.CoverageNone) != (q.Sends == nil) || (q.Coverage == snapshot.CoverageComplete) != (q.Note == "") {
			t.Errorf("seed %d: coverage is %s with %d sends and the note %q", seed, q.Coverage, len(q.Sends), q.Note)
		}
		return q.Coverage
	}
}

func recordRandom(t testing.TB, c mpitest.Config) *recording {
	return record(t, start(t, c, randomRanks, "random.c", "1", randomOperations))
}

func TestCorruptQueuesAreSurvived(t *testing.T) {
	mpitest.Each(t, matching(t), func(t *testing.T, c mpitest.Config) {
		corrupt, noticed := recordRandom(t, c).corrupter(), 0
		for seed := range uint64(75 * len(seeds())) {
			if corrupt(t, seed) == snapshot.CoverageNone {
				noticed++
			}
		}
		if noticed == 0 {
			t.Error("no damage was noticed")
		}
	})
}

// BenchmarkRead times a walk over pages that are already at hand.
func BenchmarkRead(b *testing.B) {
	for _, c := range mpitest.Configs(b, mpitest.OpenMPI, "ob1", "ucx") {
		for _, program := range []string{"random.c 1 200", "flood.c 100000"} {
			b.Run(c.String()+"/"+program, func(b *testing.B) {
				words := strings.Fields(program)
				r := record(b, start(b, c, 2, words[0], words[1:]...))
				reader := plugins.Bind(&r.process)
				var q snapshot.Queues
				for b.Loop() {
					q = reader.Read(r, r.threads).Queues
				}
				b.ReportMetric(float64(len(q.Sends)+len(q.Receives)+len(q.Unexpected)), "listed")
				b.ReportMetric(float64(len(r.pages)), "pages")
			})
		}
	}
}
