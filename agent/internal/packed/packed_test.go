package packed_test

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/pdbg/pdbg/agent/internal/packed"
	"github.com/pdbg/pdbg/snapshot"
)

// fill gives every field of v a value or leaves it zero, so that a field that
// is added to the snapshot is tested with no change here.
func fill(random *rand.Rand, v reflect.Value) {
	if random.IntN(5) == 0 {
		return
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(random.Int64N(1<<32), random.Int64N(1e9)).UTC()
		return
	case *snapshot.RankSet:
		*p = snapshot.NewRankSet(random.Perm(9)[:3]...)
		return
	}
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(random.Uint64()) >> random.IntN(64))
	case v.CanUint():
		v.SetUint(random.Uint64() >> random.IntN(64))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("\xff\x00" + strconv.Itoa(random.IntN(200)))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem())
	case kind == reflect.Slice:
		n := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(random, v.Index(i))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range random.IntN(3) {
			key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(random, key)
			fill(random, element)
			v.SetMapIndex(key, element)
		}
	default:
		for i := range v.NumField() {
			fill(random, v.Field(i))
		}
	}
}

func randomJobs(seed uint64) []snapshot.Job {
	jobs, random := make([]snapshot.Job, 2), rand.New(rand.NewPCG(seed, 0))
	for i := range jobs {
		fill(random, reflect.ValueOf(&jobs[i]).Elem())
	}
	return jobs
}

func TestJobsComeBackTheSame(t *testing.T) {
	codec := packed.For[snapshot.Job]()
	for seed := range uint64(300) {
		jobs, back := randomJobs(seed), make([]snapshot.Job, 2)
		if err := codec.Unpack(codec.Pack(jobs), back); err != nil || !reflect.DeepEqual(jobs, back) {
			t.Fatalf("seed %d: %v\nsent %+v\ngot  %+v", seed, err, jobs, back)
		}
	}
}

func TestAnotherLengthIsRefused(t *testing.T) {
	codec := packed.For[snapshot.Job]()
	data := append(codec.Pack(randomJobs(1)), 0)
	for n := range len(data) + 1 {
		if err := codec.Unpack(data[:n], make([]snapshot.Job, 2)); (err == nil) != (n == len(data)-1) {
			t.Fatalf("%d of %d bytes: %v", n, len(data)-1, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	codec := packed.For[snapshot.Job]()
	f.Add(codec.Pack(randomJobs(1)[:1]))
	f.Fuzz(func(t *testing.T, data []byte) {
		var job, again [1]snapshot.Job
		if codec.Unpack(data, job[:]) == nil {
			if err := codec.Unpack(codec.Pack(job[:]), again[:]); err != nil {
				t.Fatal(err)
			}
		}
	})
}
