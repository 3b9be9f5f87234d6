package nccl

import (
	"bufio"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/testkit/expect"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/internal/testkit/seed"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// rasReport returns the report that the library's own service gives people.
func rasReport(t *testing.T, address string) string {
	conn, err := net.Dial("tcp", address)
	mpitest.Must(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	fmt.Fprintln(conn, "CLIENT PROTOCOL 2")
	_, err = replies.ReadString('\n')
	mpitest.Must(t, err)
	fmt.Fprintln(conn, "VERBOSE STATUS")
	text, err := io.ReadAll(replies)
	mpitest.Must(t, err)
	return string(text)
}

func TestCountsAgreeWithRAS(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		job, ras := in.start(t, network, skip.name)
		s, report := skip.await(t, job, cSource, size), rasReport(t, ras)
		odd := regexp.MustCompile(`Rank (\d) has launched up to operation (\d) -- .* process (\d+)`).FindStringSubmatch(report)
		if odd == nil || !strings.Contains(report, "different AllReduce operation counts") {
			t.Fatal(report)
		}
		r := &s.Jobs[0].Ranks[1]
		g := &r.Queues.Groups[slices.IndexFunc(r.Queues.Groups, func(g snapshot.Group) bool { return g.Enqueued > 1 })]
		hash := strings.TrimPrefix(s.Jobs[0].Comm(g.CommID).Name, "NCCL communicator ")
		if got := []string{strconv.Itoa(g.Rank), fmt.Sprint(g.Launched.AllReduce), strconv.Itoa(r.PID)}; !slices.Equal(got, odd[1:]) || !strings.Contains(report, hash) {
			t.Errorf("pdbg has %v on %s, but RAS says\n%s", got, hash, report)
		}
	})
}

func TestAnUnknownBuildIsAskedThroughRAS(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		job, _ := in.start(t, otherLayout, skip.name)
		if in >= usual {
			if q := skip.await(t, job, cSource, size).Jobs[0].Ranks[0].Queues; !strings.Contains(q.Note, "RAS service tells only") {
				t.Errorf("the queues are %+v", q)
			}
			return
		}
		job.Await("ready", size) // its RAS has no JSON
		if s := job.Dump(); len(s.Jobs[0].Ranks[0].Queues.Groups) > 0 || !s.Jobs[0].Ranks[0].Queues.HasGap(snapshot.GapLayout) || len(s.Findings) > 0 {
			t.Error(expect.Report(s))
		}
	})
}

func TestAVersionThatIsTooOldIsUnknown(t *testing.T) {
	if !slices.Contains(installations(), tooOld) {
		t.Skip("`make matrix` installs the version")
	}
	p := &msgq.Process{Modules: modulesOf(loader(t, tooOld)), Getenv: func(string) string { return "" }}
	q := plugins.Bind(p).Read(nil, []msgq.Thread{{Library: "nccl", Call: "cudaStreamSynchronize"}}).Queues
	if q.Coverage != snapshot.CoverageNone || !strings.Contains(q.Note, "this is NCCL 2.22.3") {
		t.Errorf("the queues are %+v", q)
	}
}

// loader returns a process that has loaded an installation's library, and does nothing.
func loader(t *testing.T, in installation) *attach.Process {
	job := mpitest.Start(t, nil, "env", "LD_PRELOAD="+in.file(t, "lib/libnccl.so.2"), "sh", "-c", "echo ready; sleep 600; :")
	job.Await("ready", 1)
	p, err := attach.Open(job.Cmd.Process.Pid)
	mpitest.Must(t, err)
	return p
}

func modulesOf(p *attach.Process) (modules []msgq.Module) {
	for _, m := range p.Modules() {
		modules = append(modules, m)
	}
	return modules
}

// stripped shows a module as it would be without its symbol table and debug information.
type stripped struct{ msgq.Module }

func (s stripped) ID() string         { return "stripped " + s.Module.ID() }
func (s stripped) DWARF() *dwarf.Data { return nil }

func (s stripped) Symbol(name string) (addr, size uint64, ok bool) {
	if !s.Exports(name) {
		return 0, 0, false
	}
	return s.Module.Symbol(name)
}

// strayRank returns rank 1 of the case in which that has a send and a collective under way. It has only NCCL's module.
func (in installation) strayRank(t *testing.T) *msgq.Process {
	f := hangs[slices.IndexFunc(hangs, func(f fault) bool { return f.name == "stray" })]
	job, _ := in.start(t, f.setting, f.name)
	rank, err := attach.Open(f.await(t, job, cSource, size).Jobs[0].Ranks[1].PID)
	mpitest.Must(t, err)
	modules := modulesOf(rank)
	library := modules[slices.IndexFunc(modules, func(m msgq.Module) bool { return strings.Contains(m.Path(), "libnccl.so") })]
	return &msgq.Process{Memory: rank.Memory(), Modules: []msgq.Module{modules[0], library}, Getenv: rank.Getenv}
}

func read(p *msgq.Process, mem io.ReaderAt) snapshot.Queues {
	reader := plugins.Bind(p)
	reader.(msgq.Preparer).Prepare(mem)
	return reader.Read(mem, nil).Queues
}

// damaged is memory in which some words have other values.
type damaged struct {
	io.ReaderAt
	random *rand.Rand
}

func (d damaged) ReadAt(p []byte, address int64) (int, error) {
	n, err := d.ReaderAt.ReadAt(p, address)
	if n >= 4 && d.random.IntN(30) == 0 {
		values := []uint64{0, 1, 1 << 31, ^uint64(0), uint64(address), d.random.Uint64()}
		copy(p, binary.LittleEndian.AppendUint64(nil, values[d.random.IntN(len(values))]))
	}
	return n, err
}

func TestTablesReadWhatDebugInformationDoes(t *testing.T) {
	eachLibrary(t, func(t *testing.T, in installation) {
		p := in.strayRank(t)
		want := read(p, p.Memory)
		if want.Layout != "dwarf" || len(want.Sends) != 1 || len(want.Collectives) != 1 || len(want.Groups) != 3 {
			t.Fatalf("the queues are %+v", want)
		}
		p.Modules[1], want.Layout = stripped{p.Modules[1]}, "table"
		if got := read(p, p.Memory); !reflect.DeepEqual(got, want) {
			t.Errorf("want %+v\ngot  %+v", want, got)
		}
		t.Run("damaged memory never gives complete queues", func(t *testing.T) {
			p.Modules[1] = p.Modules[1].(stripped).Module
			memory := damaged{p.Memory, rand.New(rand.NewPCG(seed.Value(), 0))}
			for range 2000 {
				if q := read(p, memory); q.Coverage == snapshot.CoverageComplete {
					t.Fatalf("the queues are %+v", q)
				}
			}
		})
	})
}
