package attach

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/seed"
)

// The source is larger than the cache, and ends in the middle of a page.
func TestPageCacheGivesWhatTheSourceHolds(t *testing.T) {
	const pages = slabSize * (maxSlabs + 1) / pageSize
	data := make([]byte, pages*pageSize+100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	cache, random := newPageCache(bytes.NewReader(data)), seed.Rand()
	check := func(at int) {
		got := make([]byte, 1+random.IntN(pageSize))
		_, err := cache.ReadAt(got, int64(at))
		if whole := at+len(got) <= pages*pageSize; (err == nil) != whole || (whole && !bytes.Equal(got, data[at:at+len(got)])) {
			t.Fatalf("%d bytes at %#x: %v", len(got), at, err)
		}
	}
	for range 2 {
		for at := 0; at < len(data); at += 1000 {
			check(at)
			if random.IntN(8) == 0 {
				check(random.IntN(len(data)))
			}
		}
	}
	if len(cache.slabs) != maxSlabs {
		t.Errorf("the cache has %d slabs", len(cache.slabs))
	}
}
