package classes_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

// randomJob has a few shapes, and in each ranks whose own numbers and names differ widely.
func randomJob(seed uint64) snapshot.Job {
	job := snapshot.Job{Stacks: make([]snapshot.Stack, 5)}
	for i := range 12 {
		r, other := *synthetic.Random[snapshot.Rank](seed + uint64(i%3)), synthetic.Random[snapshot.Op](seed<<8+uint64(i))
		r.Rank, r.PID, r.Host, r.PausedMicros = i, other.Peer, other.Comm, other.Bytes
		for k := range r.Threads {
			r.Threads[k].Stack = (i+k)%6 - 1
		}
		for k := range r.Queues.Sends {
			r.Queues.Sends[k].Peer, r.Queues.Sends[k].Tag, r.Queues.Sends[k].Buffer = i+1, other.Tag, other.Buffer
		}
		job.Ranks = append(job.Ranks, r)
	}
	return job
}

func TestEveryRankComesBackAsItWas(t *testing.T) {
	first := seed.Value()
	for i := range uint64(300) {
		seed := first + i
		job := randomJob(seed)
		classes.Hold(&job)
		table := classes.TableOf(&job)
		reader, hosts := table.Reader(), slices.Collect(table.Hosts())
		for rank, want := range randomJob(seed).Ranks {
			read := *reader.Borrow(rank)
			read.Memory = reader.BorrowMemory(rank)
			if got := job.At(rank); job.Ranks != nil || !reflect.DeepEqual(*got, want) || !reflect.DeepEqual(read, want) || hosts[rank] != want.Host {
				t.Fatalf("seed %d, rank %d on %q:\nwant %+v\ngot  %+v\nread %+v", seed, rank, hosts[rank], want, *got, read)
			}
		}
	}
}

func TestAClassIsTrueOfEachOfItsRanks(t *testing.T) {
	for i := range uint64(300) {
		job := randomJob(seed.Value() + i)
		table := classes.TableOf(&job)
		for rank := range job.Ranks {
			if got, want := table.Class(rank), classes.ClassOf(&job.Ranks[rank]); !reflect.DeepEqual(got, want) {
				t.Fatalf("rank %d:\nwant %+v\ngot  %+v", rank, want, got)
			}
		}
	}
}

func TestUpdateLeavesTheOldTableAlone(t *testing.T) {
	listed := synthetic.TagTypo(700).Job
	held := listed
	classes.Hold(&held)
	before := held
	for _, job := range []*snapshot.Job{&listed, &held} {
		classes.Update(job, func(c *classes.Class) bool { return c.Call.Name == "MPI_Barrier" }, func(r *snapshot.Rank) { r.LaterProgress = r.Host })
	}
	if held.Expand(); !reflect.DeepEqual(held.Ranks, listed.Ranks) || held.Ranks[1].LaterProgress != "" || held.Ranks[699].LaterProgress != "n1" {
		t.Errorf("rank 699 is %+v", held.Ranks[699])
	}
	if r := before.At(699); r.LaterProgress != "" {
		t.Errorf("the old table has %+v", r)
	}
}

func TestChangesSpareTheEntryOfARankThatIsAloneInItsClass(t *testing.T) {
	job := synthetic.Ring(1).Job
	classes.Hold(&job)
	kept := job.At(0)
	updated, together := job, job
	classes.Update(&updated, func(*classes.Class) bool { return true }, func(r *snapshot.Rank) { r.Threads[0].Name = "new" })
	classes.UpdateTogether(&together, func() { together.Ranks[0].Threads[0].Name = "new" })
	if was, a, b := kept.Threads[0].Name, updated.At(0).Threads[0].Name, together.At(0).Threads[0].Name; was != "" || a != "new" || b != "new" {
		t.Errorf("the thread was %q, and is %q and %q", was, a, b)
	}
}

func TestARingTakesNoRoomForEachRank(t *testing.T) {
	size := func(ranks int) (bytes int) {
		for _, class := range classes.Pack(synthetic.Ring(ranks).Ranks[1 : ranks-1]) {
			for _, part := range class.Parts {
				bytes += len(part)
			}
		}
		return bytes
	}
	if small, large := size(100), size(5000); large != small {
		t.Errorf("100 ranks take %d bytes, and 5,000 take %d", small, large)
	}
}

func TestDamagedColumnsAreRefused(t *testing.T) {
	whole := classes.Pack(synthetic.Mesh(40).Ranks)[0]
	for part, data := range whole.Parts {
		for n := range len(data) {
			cut := whole
			cut.Parts[part] = data[:n]
			if err := classes.NewTable(40).Add([]classes.Packed{cut}, nil); !errors.Is(err, packed.ErrDamaged) {
				t.Fatalf("%d of the %d bytes of part %d: %v", n, len(data), part, err)
			}
		}
	}
}
