package mpitest

import (
	"hash/fnv"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/seed"
)

// Full reports whether every case is to run, as in `make test-all`, and not a sample.
func Full() bool { return os.Getenv("PDBG_TEST_FULL") != "" || Soak() }

// Soak reports whether cases are to be repeated at length, as in `make torture`.
func Soak() bool { return os.Getenv("PDBG_TEST_SOAK") != "" }

// OnlyInFull leaves a slow test to `make test-all`.
func OnlyInFull(t testing.TB) {
	t.Helper()
	if !Full() {
		t.Skip("`make test-all` runs this")
	}
}

// Rounds returns the number of rounds or cases for a short run or a full one.
func Rounds(short, full int) int {
	if Full() {
		return full
	}
	return short
}

// SoakRounds is Rounds for a number that only a soak run has time for.
func SoakRounds(usual, soak int) int {
	if Soak() {
		return soak
	}
	return usual
}

// Sample returns all the cases in a full run, and otherwise n of them, evenly
// spaced. The test's name and the seed decide which, so that different tests
// and commits cover different cases.
func Sample[T any](t testing.TB, n int, cases []T) []T {
	if Full() || len(cases) <= n {
		return cases
	}
	hash := fnv.New32a()
	hash.Write([]byte(t.Name()))
	first := rand.New(rand.NewPCG(seed.Value(), uint64(hash.Sum32()))).IntN(len(cases))
	sample := make([]T, n)
	for i := range sample {
		sample[i] = cases[(first+i*len(cases)/n)%len(cases)]
	}
	return sample
}

// EachOf is Each on a Sample of n configurations.
func EachOf(t *testing.T, n int, configs []Config, test func(*testing.T, Config)) {
	t.Helper()
	Each(t, Sample(t, n, configs), test)
}
