package proof

import (
	"reflect"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

func TestARankThatIsKeptStaysItself(t *testing.T) {
	const size = 3000 // more than are remembered
	earlier, latest := synthetic.Looks(synthetic.Ring(size))
	job := &latest.Jobs[0]
	a := Assess(job, Recall(earlier, job), latest.Taken)
	if a.Class(1) != a.Class(size-2) {
		t.Fatal("the ranks of a ring share no class")
	}
	var kept []*Rank
	for rank := range size {
		kept = append(kept, a.Rank(rank))
	}
	a.Build()
	for rank, r := range kept {
		if want := &job.Ranks[rank]; !reflect.DeepEqual(r.Rank, want) || r.Waits[0].Thread != &r.Threads[0] || r.Waits[0].Len() != 1 {
			t.Fatalf("rank %d is now %+v", rank, r)
		}
	}
	for rank, r := range a.scan(snapshot.RankRange(1, 5)) {
		for range a.scan(snapshot.RankRange(5, 9)) {
		}
		if r.PID != job.Ranks[rank].PID {
			t.Fatalf("another scan has made rank %d into %+v", rank, r.Rank)
		}
	}
}

// A field that reaches one of these types could give one rank's peer or id for another's.
func TestAClassHasNoFieldOfOneRank(t *testing.T) {
	own := map[reflect.Type]bool{}
	for _, value := range []any{snapshot.Rank{}, snapshot.Thread{}, snapshot.Op{}, snapshot.Collective{}, snapshot.World{}, snapshot.MemorySample{}} {
		own[reflect.TypeOf(value)] = true
	}
	var walk func(path string, of reflect.Type)
	walk = func(path string, of reflect.Type) {
		switch kind := of.Kind(); {
		case own[of]:
			t.Errorf("%s is a %s", path, of)
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
			walk(path, of.Elem())
		case kind == reflect.Struct:
			for field := range of.Fields() {
				walk(path+"."+field.Name, field.Type)
			}
		}
	}
	walk("Class", reflect.TypeFor[Class]())
}
