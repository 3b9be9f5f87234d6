package packed_test

import (
	"reflect"
	"testing"

	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
)

var codec = packed.For[snapshot.Job]()

func TestJobsComeBackTheSame(t *testing.T) {
	first := seed.Value()
	for i := range uint64(600) {
		seed := first + i
		job := synthetic.Random[snapshot.Job](seed)
		if back, err := codec.Unpack(codec.Pack(job)); err != nil || !reflect.DeepEqual(job, back) {
			t.Fatalf("seed %d: %v\nsent %+v\ngot  %+v", seed, err, job, back)
		}
	}
}

func TestAnotherLengthIsRefused(t *testing.T) {
	data := append(codec.Pack(synthetic.Random[snapshot.Job](1)), 0)
	for n := range len(data) + 1 {
		if _, err := codec.Unpack(data[:n]); (err == nil) != (n == len(data)-1) {
			t.Fatalf("%d of %d bytes: %v", n, len(data)-1, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(codec.Pack(synthetic.Random[snapshot.Job](1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if job, err := codec.Unpack(data); err == nil {
			if _, err := codec.Unpack(codec.Pack(job)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
