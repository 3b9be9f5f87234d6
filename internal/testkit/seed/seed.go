// Package seed makes the tests' samples and random cases change with the commit,
// so that CI does not try the same ones for ever. PDBG_TEST_SEED repeats a run.
package seed

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// Value returns the seed, which is below 2^28. The first call prints it, and `go test`
// shows that along with a failure.
var Value = sync.OnceValue(func() uint64 {
	text := os.Getenv("PDBG_TEST_SEED")
	if text == "" {
		_, file, _, _ := runtime.Caller(0)
		out, err := exec.Command("sh", filepath.Join(filepath.Dir(file), "../../../scripts/seed.sh")).Output()
		if err != nil {
			panic(fmt.Sprintf("scripts/seed.sh: %v; set PDBG_TEST_SEED", err))
		}
		text = strings.TrimSpace(string(out))
	}
	value, err := strconv.ParseUint(text, 16, 28)
	if err != nil {
		panic(fmt.Sprintf("PDBG_TEST_SEED=%s: want up to seven hexadecimal digits", text))
	}
	fmt.Fprintf(os.Stderr, "PDBG_TEST_SEED=%s\n", text)
	return value
})

// Rand returns a new source of random numbers, the same for one seed.
func Rand() *rand.Rand { return rand.New(rand.NewPCG(Value(), 0)) }

// Turn returns a number below n, with which a test picks its share of some cases.
func Turn(n int) int { return Rand().IntN(n) }

// SetRapid seeds the property tests, unless the command line does. Call it from TestMain.
func SetRapid() {
	// To rapid, 0 stands for a seed that cannot be repeated.
	if err := flag.Set("rapid.seed", strconv.FormatUint(Value()+1, 10)); err != nil {
		panic(err)
	}
}
