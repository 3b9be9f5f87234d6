// Package accuracy measures how often the first finding names the guilty rank, in applications
// in which one MPI call is made wrong. `make accuracy` runs it.
package accuracy

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

var (
	seed   = flag.Uint64("seed", rand.Uint64N(1e6), "what the faults are drawn from; a fresh one by default")
	rounds = flag.Int("rounds", 2, "how often each fault is put into each program")
	chosen = flag.String("faults", strings.Join(faults, ","), "the faults, with commas")
	keep   = flag.String("keep", "", "a folder for the reports of all but the held-out programs")
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var modes = [][]string{nil, {"--trace"}}

// result is what came of one injection, in each mode.
type result struct {
	program
	injection
	failed, right [2]bool
}

func BenchmarkAccuracy(b *testing.B) {
	fmt.Printf("seed %d, %d ranks\n", *seed, ranks)
	var results []result
	for _, p := range programs {
		b.Run(p.name, func(b *testing.B) {
			s, name := prepare(b, p), fnv.New64()
			name.Write([]byte(p.name))
			random := rand.New(rand.NewPCG(*seed, name.Sum64()))
			for range *rounds {
				for fault := range strings.SplitSeq(*chosen, ",") {
					if i, ok := s.draw(random, fault); ok {
						results = append(results, s.measure(b, i))
					}
				}
			}
		})
	}
	printTable(results)
}

func (s *setup) measure(b *testing.B, i injection) result {
	r := result{program: s.program, injection: i}
	for mode, flags := range modes {
		report := s.try(b, i, flags...)
		if report == nil {
			break // the other mode would mostly spend its time on the same
		}
		r.failed[mode], r.right[mode] = true, names(report, i.rank)
		if s.heldOut {
			continue
		}
		if !r.right[mode] {
			fmt.Printf("missed: %s %s %s\n", s.name, i, strings.Join(flags, " "))
		}
		if *keep != "" {
			anonymous, err := mpitest.Anonymous(report)
			mpitest.Must(b, err)
			mpitest.Must(b, anonymous.Save(filepath.Join(*keep, fmt.Sprintf("%s-%s-rank%d-call%d%s.json.zst", s.name, i.fault, i.rank, i.call, strings.Join(flags, "")))))
		}
	}
	return r
}

func printTable(results []result) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\ninjected into\tfaults\tright, of those that hung or crashed\twith --trace")
	row := func(title string, counts func(result) bool) {
		picked := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !counts(r) })
		fmt.Fprintf(table, "%s\t%d", title, len(picked))
		for mode := range modes {
			failed, right := 0, 0
			for _, r := range picked {
				if r.failed[mode] {
					failed++
				}
				if r.right[mode] {
					right++
				}
			}
			fmt.Fprintf(table, "\t%d of %d, %d%%", right, failed, (100*right+failed/2)/max(1, failed))
		}
		fmt.Fprintln(table)
	}
	for _, p := range programs {
		row(p.name, func(r result) bool { return r.program == p })
	}
	for _, fault := range faults {
		row("all: "+fault, func(r result) bool { return r.fault == fault })
	}
	for _, heldOut := range []bool{false, true} {
		group := map[bool]string{false: "tuned on", true: "held out"}[heldOut]
		row(group+": skip, drop, tag", func(r result) bool { return r.heldOut == heldOut && slices.Contains(faults[:3], r.fault) })
		row(group+": all", func(r result) bool { return r.heldOut == heldOut })
	}
	_ = table.Flush()
}

// The measure is worth something only if the fault strikes, and nothing but its effects can be seen.
func TestInjectorLeavesNoTrace(t *testing.T) {
	s := prepare(t, programs[0])
	i := injection{"tag", 2, s.calls[2]["tag"]} // the last, so that no later message can stand in for it
	for _, flags := range mpitest.Sample(t, 1, modes) {
		report := s.try(t, i, flags...)
		if report == nil || !names(report, i.rank) {
			t.Fatalf("%s %v: got %+v", i, flags, report)
		}
		for _, stack := range report.Jobs[0].Stacks {
			if slices.ContainsFunc(stack.Frames, func(f snapshot.Frame) bool { return f.Module == filepath.Base(s.injector) }) {
				t.Errorf("the injector is on a stack: %+v", stack)
			}
		}
	}
}
