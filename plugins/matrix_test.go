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

const supportIntroduction = `# Support

What a hang gets depends on the library and the network. Each rank's call, line and stack are always shown.

## MPI libraries

| library | a hang gets | with --trace | tested |
|---|---|---|---|
| Open MPI 3.1 to 5.0; MPICH 4.0 to 5.0 | its finding, and a proof | the same | live |
| MPICH 5.0 for the standard ABI | its finding, and a proof | the same | live |
| MVAPICH 4.1 | its finding | its finding, and a proof | live |
| Intel MPI 2021.17 with I_MPI_FABRICS=ofi, on tcp | its finding | its finding, and a proof | live |
| Intel MPI 2021.17 otherwise; MPICH 3.4 | the calls that the ranks are in | its finding, and a proof | live |
| Cray MPICH | the calls that the ranks are in | its finding, and a proof | untested; its name and its compiler on stand-ins |
| Open MPI 6 | as 5.0, if it passes the checks | the same | untested; two of its changes on stand-ins |

With --trace, [a few kinds of hang](limits.md#the-trace) get their finding but no proof.

## Networks

Without --trace, a hang gets the lesser of what its library and its network allow.
"Once calibrated" means after [a self-test](../guide/clusters.md#calibration) on your cluster.
On MPICH's shared memory, a proof needs [a permission](limits.md#permission) that Debian and Ubuntu do not give by default.

| network | a hang gets | tested |
|---|---|---|
| shared memory; TCP, through ob1, UCX or libfabric | its finding, and a proof | live |
| InfiniBand and RoCE, through ob1, UCX or rxm | its finding, and a proof | untested; the same matching code runs live over TCP |
| libfabric's shm | its finding, and a proof | live |
| Slingshot (cxi) | its finding, and a proof once calibrated | on a stand-in for the card, under the real provider |
| PSM3 | its finding, and a proof once calibrated | live within one node; untested on a network card |
| EFA | its finding, and a proof once calibrated | on a stand-in: memory laid out from the provider's source |
| Omni-Path (opx, psm2); libfabric's rxd, sm2 and lnx | the calls that the ranks are in | rxd live; the others untested |

## Launchers

| launcher | tested |
|---|---|
| Open MPI's mpirun; Hydra and Intel MPI's mpiexec, by ssh and under Slurm | live |
| srun with pmi2 and PMIx, job arrays and heterogeneous jobs | live |
| Apptainer, as an ordinary user | live with a sandbox image and the launcher outside it, also with --pid --ipc; SIF images untested |
| Flux; PALS; Slurm with Cray's variables; kubectl exec | on stand-ins written from their documentation, or for PALS from how HPE's own tools call it |
| mpirun_rsh; LSF; Slurm before 22.05 | untested |

## PyTorch

| backend and version | a hang gets |
|---|---|
| gloo over TCP, PyTorch 2.5 to 2.14 | its cause, and a proof |
| gloo, any other version | each rank's call, line and stack, and what those show; the queues are unknown |
| NCCL, RCCL | [each rank's line](../guide/pytorch.md#gpus); untested on a GPU |

The tests run conda-forge's 2.5, 2.8, 2.10 and 2.14, the first and last stripped too, and 2.1 as an unknown version.
No wheel of pip's was tried; one with libstdc++'s old string ABI cannot be read.

## Tested builds

` + "`make matrix`" + ` checks the table below. It runs a job that posts 300 random operations on
four ranks, on builds from conda-forge for x86-64, and compares what pdbg shows
with the job's own record. It fails if pdbg shows anything wrong. With
libfabric's providers tcp and sockets, which send everything at once, the job makes no
buffered sends and none of gigabytes. The job is the same on shm, psm3 and cxi, on
Intel MPI, and on MPICH 3.4, which conda-forge builds with the ch3 device. Intel MPI is
packaged without its compilers, so its programs are built with the headers of MPICH 3.4.

| cell | meaning |
|---|---|
| exact | All three queues equal the record. |
| no unexpected | Sends and receives equal the record; unexpected messages are reported as unknown. With the trace, the unmatched ones equal the record. |
| no empty | Exact, but for unexpected messages of no bytes. They are reported as hidden, and their sends may lack the size. |
| some unknown | Every send and receive is listed, but a peer, tag or size of some is reported as unknown. |
| not read | The queues are reported as unknown, with the reason. |

| build | engine | as shipped | stripped | stripped, with --trace |
|---|---|---|---|---|
`

var update = flag.Bool("update", false, "write docs/reference/support.md anew")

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
	page := supportIntroduction
	if !*update && !strings.HasPrefix(string(published), page) {
		t.Errorf("the introduction of %s is stale", path)
	}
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
