package plugins_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// supportHeader ends the part of the page that is written by hand.
const supportHeader = "| build | engine | as shipped | stripped | stripped, with --trace |\n|---|---|---|---|---|\n"

var update = flag.Bool("update", false, "write the table of docs/reference/support.md anew")

// TestSupportTable checks the rows of docs/reference/support.md for the builds that
// PDBG_TEST_MPI names. See the Makefile's matrix target.
func TestSupportTable(t *testing.T) {
	if os.Getenv("PDBG_TEST_MATRIX") == "" {
		t.Skip("run `make matrix`")
	}
	useCompilers(t)
	path := filepath.Join(mpitest.Root(), "docs", "reference", "support.md")
	published, err := os.ReadFile(path)
	mpitest.Must(t, err)
	introduction, _, found := strings.Cut(string(published), supportHeader)
	if !found {
		t.Fatalf("%s has no table of builds", path)
	}
	page := introduction + supportHeader
	for _, c := range eachBuild(t) {
		b := c.Build
		if strings.HasSuffix(b.Name, "-stripped") {
			continue
		}
		for _, engine := range append(enginesOf(b), moreEngines[b.Name]...) {
			shipped, stripped := mpitest.Config{Build: b, Engine: engine}, mpitest.Config{Build: mpitest.NewBuild(b.Name + "-stripped"), Engine: engine}
			name, label := productOf(b), engine
			if strings.HasSuffix(b.Name, "-abi") {
				name += ", standard ABI"
			}
			if engine == "ucx" {
				label += " " + packageVersion(b, "ucx")
			} else if hasFabric(shipped) {
				label = fabricLabel(shipped)
			}
			t.Run(shipped.String(), func(t *testing.T) {
				shipped.Lender().Need(t)
				row := fmt.Sprintf("| %s | %s | %s | %s | %s |\n", name, label,
					cell(t, shipped, false), cell(t, stripped, false), cell(t, stripped, true))
				page += row
				if !*update && !slices.ContainsFunc(slices.Collect(strings.Lines(string(published))), func(line string) bool {
					return withoutLibfabric(line) == withoutLibfabric(row)
				}) {
					t.Errorf("%s lacks the row\n%s", path, row)
				}
			})
		}
	}
	if *update && !t.Failed() {
		mpitest.Must(t, os.WriteFile(path, []byte(page), 0o644))
	}
}

// fabricLabel names a configuration's engine, libfabric and provider.
func fabricLabel(c mpitest.Config) string {
	layer, provider, _ := strings.Cut(c.Engine, "-")
	library := "its own libfabric"
	if version := packageVersion(c.Build, "libfabric1"); version != "" {
		library = "libfabric " + version
	}
	switch provider {
	case "cxi":
		provider = "cxi on a stand-in"
		if c.Lender() != c.Build {
			library = "MVAPICH's libfabric"
		}
	case "psm3":
		provider = "Intel's psm3"
	case "smr":
		provider = "shm"
	}
	return fmt.Sprintf("%s, %s, %s", layer, library, cmp.Or(provider, "tcp"))
}

// withoutLibfabric takes libfabric's version out of a row, since that is not pinned.
func withoutLibfabric(row string) string {
	return regexp.MustCompile(`libfabric [\d.]+`).ReplaceAllString(row, "libfabric")
}

// packageVersion returns the version of one of a build's packages, or "".
func packageVersion(b mpitest.Build, name string) string {
	files, _ := filepath.Glob(filepath.Join(b.Prefix, "conda-meta", name+"-[0-9]*.json"))
	if len(files) == 0 {
		return ""
	}
	return strings.Split(filepath.Base(files[0]), "-")[1]
}

// productOf returns the name and the version of a build, as its package gives them.
func productOf(b mpitest.Build) string {
	kind, _, _ := strings.Cut(b.Name, "-")
	if b.IsIntel() {
		return "Intel MPI " + strings.TrimSuffix(packageVersion(b, "impi_rt"), ".0")
	}
	return map[string]string{"openmpi": "Open MPI", "mpich": "MPICH", "mvapich": "MVAPICH"}[kind] + " " + packageVersion(b, kind)
}

// isDerivative reports whether a build is a vendor's version of MPICH.
func isDerivative(b mpitest.Build) bool { return !strings.HasPrefix(b.Name, string(b.Family)) }

// moreEngines are those that one build tests for the rest. The tcp of MPICH 4.1's own
// libfabric stops taking messages before the job is ready.
var moreEngines = map[string][]string{
	"openmpi-5":   {"cm-cxi"},
	"mpich-4.1":   {"ofi-rxm", "ofi-sockets"},
	"mpich-5":     {"ofi-smr", "ofi-psm3", "ofi-cxi"},
	"mvapich-4.1": {"ofi-cxi"},
}

func enginesOf(b mpitest.Build) []string {
	if isDerivative(b) { // it brings its own libfabric
		return []string{"shm", "ofi"}
	}
	if strings.HasSuffix(b.Name, "-abi") { // the providers are the same as without it
		return []string{"shm", "ucx", "ofi"}
	}
	local, fabric := "ob1", []string{"cm", "cm-rxm"}
	if b.Family == mpitest.MPICH {
		local, fabric = "shm", []string{"ofi", "ofi-rxm", "ofi-sockets"}
	}
	engines := []string{local}
	if packageVersion(b, "ucx") != "" {
		engines = append(engines, "ucx")
	}
	if packageVersion(b, "libfabric1") != "" {
		engines = append(engines, fabric...)
	}
	return engines
}

// cell runs random.c once, and says how much of it pdbg showed.
func cell(t *testing.T, c mpitest.Config, traced bool) (outcome string) {
	t.Run(fmt.Sprint(c.Name, " traced=", traced), func(t *testing.T) {
		start, argv := mpitest.Start, c.Command(randomRanks, c.Compile(t, "queues/random.c"), "6", randomOperations)
		if traced {
			start = func(t testing.TB, env []string, argv ...string) *mpitest.Job { return startTraced(t, env, argv) }
		}
		job := start(t, envOf(c), argv...)
		job.Await("ready", randomRanks)
		settled(t, job, func(seen *snapshot.Job) (faults []string) {
			outcomes := map[string]bool{}
			if c.Family == mpitest.MPICH && seen.MPI != productOf(c.Build) {
				faults = append(faults, "the library is called "+seen.MPI)
			}
			for i := range seen.Ranks {
				want := snapshot.World{Rank: i, Size: randomRanks}
				optional := hidesWorld(c.Build) && !traced
				if world := seen.Ranks[i].World; (world == nil && !optional) || (world != nil && *world != want) {
					faults = append(faults, fmt.Sprintf("rank %d has the world %+v", i, world))
				}
				if signals := seen.Ranks[i].Signals; c.Family == mpitest.MPICH && seen.Ranks[i].Error == "" &&
					(signals != nil && strings.Contains(signals.Caught, "SIGUSR1")) != commlib.CatchesItself(seen.MPI, "SIGUSR1") {
					faults = append(faults, fmt.Sprintf("commlib is wrong about SIGUSR1 in %s, which has %+v", seen.MPI, signals))
				}
				var wrong []string
				outcome, wrong = judge(&seen.Ranks[i], readRecord(t, job, i), traced)
				if strings.HasSuffix(c.Engine, "-cxi") && !traced {
					outcome, wrong = "no empty", faultsBesideEmptyMessages(&seen.Ranks[i], readRecord(t, job, i))
				}
				outcomes[outcome], faults = true, append(faults, wrong...)
			}
			if len(outcomes) > 1 {
				faults = append(faults, fmt.Sprintf("the ranks differ: %v", outcomes))
			}
			return faults
		})
	})
	return outcome
}

// judge holds a rank's queues to as much as they claim.
func judge(rank *snapshot.Rank, record []posted, traced bool) (outcome string, faults []string) {
	q := &rank.Queues
	if traced && q.Coverage != snapshot.CoverageNone {
		faults = tracedFaults(rank, record)
	}
	switch {
	case q.Coverage == snapshot.CoverageNone:
		if q.Sends != nil || q.Receives != nil || q.Unexpected != nil || q.Note == "" || rank.Error != "" {
			faults = append(faults, fmt.Sprintf("unread queues are %+v %s", q, rank.Error))
		}
		return "not read", faults
	case slices.ContainsFunc(slices.Concat(q.Sends, q.Receives), lacksField):
		if q.Coverage == snapshot.CoverageComplete {
			faults = append(faults, fmt.Sprintf("rank %d is complete with unknown fields", rank.Rank))
		}
		return "some unknown", append(faults, contradictions(rank, record)...)
	case q.Unexpected != nil:
		return "exact", append(faults, compare(rank, record, allLists...)...)
	}
	return "no unexpected", append(faults, compare(rank, record, snapshot.ListSends, snapshot.ListReceives)...)
}

func lacksField(op snapshot.Op) bool {
	return op.Comm == "" || op.Peer == snapshot.UnknownPeer || op.Tag == snapshot.UnknownTag || op.Bytes < 0
}

// contradictions checks the length of a rank's lists, and the fields that it claims to know.
func contradictions(rank *snapshot.Rank, record []posted) (faults []string) {
	for _, name := range []snapshot.List{snapshot.ListSends, snapshot.ListReceives} {
		want, got := slices.DeleteFunc(slices.Clone(record), func(p posted) bool { return p.list != name }), list(&rank.Queues, name)
		if len(got) != len(want) {
			faults = append(faults, fmt.Sprintf("rank %d has %d %s, want %d", rank.Rank, len(got), name, len(want)))
		}
		for _, op := range got {
			if !slices.ContainsFunc(want, func(p posted) bool {
				e := p.envelope
				return (op.Comm == "" || op.Comm == e.comm) && (op.Peer == snapshot.UnknownPeer || op.Peer == e.peer) &&
					(op.Tag == snapshot.UnknownTag || op.Tag == e.tag) && (op.Bytes < 0 || op.Bytes == e.bytes)
			}) {
				faults = append(faults, fmt.Sprintf("rank %d has no such operation as %+v", rank.Rank, op))
			}
		}
	}
	return faults
}
