package plugins_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/snapshot"
)

const randomRanks, randomOperations = 4, "300"

// posted is a line of a record that random.c wrote.
type posted struct {
	list       snapshot.List
	envelope   envelope
	mode       snapshot.SendMode
	persistent int
	line       int
}

type envelope struct {
	comm      string
	peer, tag int
	bytes     int64
}

// is allows that not every engine keeps the mode, and that a buffered send outlives the request that started it.
func (p posted) is(op snapshot.Op) bool {
	return envelope{op.Comm, op.Peer, op.Tag, op.Bytes} == p.envelope && !op.Matched &&
		(op.Line == 0 || (op.Line == p.line && op.File == "random.c")) && (op.Mode == "" || op.Mode == p.mode) &&
		(op.Persistent == (p.persistent == 1) || p.mode == snapshot.ModeBuffered)
}

func readRecord(t *testing.T, job *mpitest.Job, rank int) []posted {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(job.Cmd.Dir, "record."+strconv.Itoa(rank)))
	if err != nil {
		t.Fatal(err)
	}
	return parseRecord(t, string(text))
}

func parseRecord(t *testing.T, text string) (record []posted) {
	t.Helper()
	for line := range strings.Lines(text) {
		var p posted
		e := &p.envelope
		if _, err := fmt.Sscan(line, &p.list, &e.comm, &e.peer, &e.tag, &e.bytes, &p.mode, &p.persistent, &p.line); err != nil {
			t.Fatalf("record line %q: %v", line, err)
		}
		record = append(record, p)
	}
	return record
}

func list(q *snapshot.Queues, name snapshot.List) []snapshot.Op {
	return map[snapshot.List][]snapshot.Op{
		snapshot.ListSends: q.Sends, snapshot.ListReceives: q.Receives, snapshot.ListUnexpected: q.Unexpected,
	}[name]
}

var allLists = []snapshot.List{snapshot.ListSends, snapshot.ListReceives, snapshot.ListUnexpected}

// compare returns the differences between some of a rank's lists and its record.
func compare(rank *snapshot.Rank, record []posted, lists ...snapshot.List) (faults []string) {
	fault := func(format string, args ...any) {
		faults = append(faults, fmt.Sprintf("rank %d: ", rank.Rank)+fmt.Sprintf(format, args...))
	}
	for _, name := range lists {
		got := slices.Clone(list(&rank.Queues, name))
		if got == nil {
			fault("%s not read: %s %s", name, rank.Queues.Note, rank.Error)
			continue
		}
		for _, want := range record {
			if want.list != name {
				continue
			}
			// Two operations may have one envelope, and not every engine lists them as they were posted.
			at := slices.IndexFunc(got, want.is)
			if at < 0 {
				fault("missing %+v", want)
				continue
			}
			got = slices.Delete(got, at, at+1)
		}
		for _, op := range got {
			fault("extra in %s: %+v", name, op)
		}
	}
	return faults
}

// exactly checks a job of random.c against its records.
func exactly(t *testing.T, job *mpitest.Job) *snapshot.Job {
	t.Helper()
	return settled(t, job, func(seen *snapshot.Job) (faults []string) {
		for i := range seen.Ranks {
			rank := &seen.Ranks[i]
			faults = append(faults, compare(rank, readRecord(t, job, i), allLists...)...)
			if rank.Queues.Coverage != snapshot.CoverageComplete {
				faults = append(faults, fmt.Sprintf("rank %d: coverage is %s: %s", i, rank.Queues.Coverage, rank.Queues.Note))
			}
		}
		return faults
	})
}

// seeds returns those to test with: one, two in a full run, or as many as PDBG_TEST_SEEDS says.
func seeds() []string {
	n, err := strconv.Atoi(os.Getenv("PDBG_TEST_SEEDS"))
	if err != nil {
		n = mpitest.Rounds(1, 2)
	}
	var all []string
	for i := range uint64(n) {
		all = append(all, fmt.Sprint(seed.Value()+i))
	}
	return all
}

func TestRandomQueuesAreExact(t *testing.T) {
	mpitest.Each(t, matching(t), func(t *testing.T, c mpitest.Config) {
		for _, seed := range seeds() {
			t.Run("seed"+seed, func(t *testing.T) {
				checkComms(t, exactly(t, start(t, c, randomRanks, "random.c", seed, randomOperations)))
			})
		}
	})
}

// checkComms checks that the members of each of random.c's communicators agree
// on its identity, and that no other has it.
func checkComms(t *testing.T, job *snapshot.Job) {
	t.Helper()
	var got []string
	for _, c := range job.Comms {
		sides := []string{c.Members.String(), c.Remote.String()}
		slices.Sort(sides)
		got = append(got, c.Name+" "+strings.TrimSpace(strings.Join(sides, " ")))
		if c.Foreign || (c.ID == "c0") != (c.Name == "MPI_COMM_WORLD") {
			t.Errorf("communicator %+v", c)
		}
	}
	// A rank's MPI_COMM_SELF shows only if it has an operation there.
	got = slices.DeleteFunc(got, func(c string) bool { return strings.HasPrefix(c, "MPI_COMM_SELF") && len(c) == len("MPI_COMM_SELF 0") })
	slices.Sort(got)
	if want := []string{"MPI_COMM_WORLD 0-3", "bridge 0,2 1,3", "copy 0-3", "half 0,2", "half 1,3", "reversed 0-3"}; !slices.Equal(got, want) {
		t.Errorf("communicators are %q, want %q", got, want)
	}
}

func TestQueuesNeedNoDebugInformation(t *testing.T) {
	c := matching(t)[0]
	job := c.Start(t, randomRanks, c.Compile(t, "queues/random.c", "-g0", "-O2", "-s", "-no-pie"), seeds()[0], randomOperations)
	job.Await("ready", randomRanks)
	exactly(t, job)
}

// TestDWARFAgreesWithTheOtherSources reads each library that has debug
// information through that alone.
func TestDWARFAgreesWithTheOtherSources(t *testing.T) {
	t.Setenv("PDBG_LAYOUT", "dwarf")
	// The system's libraries are stripped.
	configs := slices.DeleteFunc(mpitest.Configs(t, mpitest.OpenMPI, "ucx"), isSystem)
	mpitest.Need(t, len(configs) > 0, "an Open MPI with debug information")
	mpitest.Each(t, configs, func(t *testing.T, c mpitest.Config) {
		seen := exactly(t, start(t, c, randomRanks, "random.c", seeds()[0], randomOperations))
		if got := seen.Ranks[0].Queues.Layout; got != "dwarf" {
			t.Errorf("the layout came from %q", got)
		}
	})
}
