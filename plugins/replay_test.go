package plugins_test

import (
	"debug/dwarf"
	"debug/elf"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

const pageSize = 4096

// recording is what reading a real rank touched. Its exported fields are all
// that a replay needs, besides the libraries' files.
type recording struct {
	Name  string
	Pages map[uint64][]byte
	// Steering has the words that were read on their own, which are those
	// that steer a walk.
	Steering []uint64
	Modules  []*recordedModule
	Thread   msgq.Thread
	Size     int
	Env      map[string]string
	// Holes are the pages that were asked for and could not be read.
	Holes map[uint64]bool
	// Posted is the rank's own record of its operations, from random.c.
	Posted string

	// missed is set once a replay has asked for a page that the recording knows nothing of.
	missed bool
	// live is the rank's memory, until the recording is complete.
	live    io.ReaderAt
	touched map[uint64]bool
}

func (r *recording) ReadAt(buf []byte, addr int64) (int, error) {
	if r.live != nil && len(buf) <= 8 {
		r.touched[uint64(addr)&^7] = true
	}
	for done := 0; done < len(buf); {
		at := uint64(addr) + uint64(done)
		page := r.Pages[at/pageSize]
		if page == nil && r.live != nil {
			page = make([]byte, pageSize)
			if _, err := r.live.ReadAt(page, int64(at&^(pageSize-1))); err != nil {
				r.Holes[at/pageSize] = true
				return done, err
			}
			r.Pages[at/pageSize] = page
		}
		if page == nil {
			r.missed = r.missed || !r.Holes[at/pageSize]
			return done, io.ErrUnexpectedEOF
		}
		done += copy(buf[done:], page[at%pageSize:])
	}
	return len(buf), nil
}

// recordedModule is a module with the symbols that were asked for.
type recordedModule struct {
	File        string
	Offset      uint64
	Whole, Data msgq.Range
	// Symbols has an empty range for each that the module lacks.
	Symbols map[string]msgq.Range

	// missed is set once a replay has asked for a symbol that is not in Symbols.
	missed   bool
	live     msgq.Module
	sections map[string][]byte
}

// replayedModule is a recordedModule under an identity of its own, so that
// its layouts are learnt anew.
type replayedModule struct {
	*recordedModule
	id string
}

func (m replayedModule) ID() string                     { return m.id }
func (m *recordedModule) Path() string                  { return m.File }
func (m *recordedModule) Exports(string) bool           { return false }
func (m *recordedModule) DWARF() *dwarf.Data            { return nil }
func (m *recordedModule) Bias() uint64                  { return m.Offset }
func (m *recordedModule) Span() (start, end uint64)     { return m.Whole.Start, m.Whole.End }
func (m *recordedModule) Writable() (start, end uint64) { return m.Data.Start, m.Data.End }

func (m *recordedModule) Symbol(name string) (addr, size uint64, ok bool) {
	if m.live != nil {
		m.Symbols[name] = msgq.Range{}
		if addr, size, ok := m.live.Symbol(name); ok {
			m.Symbols[name] = msgq.Range{Start: addr, End: addr + size}
		}
	}
	symbol, asked := m.Symbols[name]
	m.missed = m.missed || !asked
	return symbol.Start, symbol.End - symbol.Start, symbol.Start != 0
}

func (m *recordedModule) Section(name string) (data []byte, addr uint64) {
	file, err := elf.Open(m.File)
	if err != nil {
		return nil, 0
	}
	defer file.Close()
	section := file.Section(name)
	if section == nil {
		return nil, 0
	}
	if m.sections == nil {
		m.sections = map[string][]byte{}
	}
	if m.sections[name] == nil {
		m.sections[name], _ = section.Data()
	}
	return m.sections[name], section.Addr + m.Offset
}

// bind returns a reader of the recording. Those of one generation share their layouts.
func (r *recording) bind(generation int) msgq.Reader {
	p := &msgq.Process{Memory: r, Size: r.Size, Getenv: func(name string) string { return r.Env[name] }}
	for _, m := range r.Modules {
		p.Modules = append(p.Modules, replayedModule{m, r.Name + m.File + strconv.Itoa(generation)})
	}
	return plugins.Bind(p)
}

func (r *recording) read(reader msgq.Reader) snapshot.Queues {
	reader.Progress(r)
	return reader.Read(r, []msgq.Thread{r.Thread}).Queues
}

// scope is a test whose cleanups run early, which ends its job and gives up its turn.
type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) end() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// record runs a program of testprogs/queues, reads its first rank, and ends it.
func record(t testing.TB, c mpitest.Config, ranks int, program string, args ...string) *recording {
	t.Helper()
	s := &scope{TB: t}
	defer s.end()
	job := start(s, c, ranks, program, args...)
	var seen snapshot.Job
	job.Until("the ranks to block", func() bool {
		whole := job.Dump()
		seen = whole.Jobs[0]
		return whole.Verdict != snapshot.Running
	})
	posted, _ := os.ReadFile(filepath.Join(job.Cmd.Dir, "record.0")) // only random.c writes one
	p, err := attach.Open(seen.Ranks[0].PID)
	if err != nil {
		t.Fatal(err)
	}
	r := &recording{
		Name: c.String() + " " + strconv.Itoa(p.PID), Size: seen.Size, Posted: string(posted), Holes: map[uint64]bool{},
		Pages: map[uint64][]byte{}, Env: map[string]string{}, touched: map[uint64]bool{},
	}
	for _, setting := range p.Environ() {
		if name, value, _ := strings.Cut(setting, "="); strings.Contains(name, "MPI") || name == "PMIX_NAMESPACE" {
			r.Env[name] = value
		}
	}
	for _, m := range p.Modules() {
		recorded := &recordedModule{File: m.Path(), Offset: m.Bias(), Symbols: map[string]msgq.Range{}, live: m}
		recorded.Whole.Start, recorded.Whole.End = m.Span()
		recorded.Data.Start, recorded.Data.End = m.Writable()
		r.Modules = append(r.Modules, recorded)
	}
	var q snapshot.Queues
	_, err = p.Look(func(v *attach.View) {
		r.Thread = msgq.Thread{ID: v.Threads[0].ID, Call: "MPI_Waitany"} // the call with the most to search
		for _, f := range v.Threads[0].Frames {
			r.Thread.Frames = append(r.Thread.Frames, msgq.Frame{PC: f.PC, Stack: msgq.Range{Start: f.SP, End: max(f.SP, f.CFA)}, Registers: f.Registers()})
			if f.Symbol() == "main" {
				break
			}
		}
		r.live = v.Memory
		q = r.read(r.bind(0))
		r.live = nil
	})
	if err != nil || q.Coverage == snapshot.CoverageNone || q.Unexpected == nil {
		t.Fatalf("recording %s: %v %s", c, err, q.Note)
	}
	for _, m := range r.Modules {
		m.live = nil
	}
	r.Steering = slices.DeleteFunc(slices.Sorted(maps.Keys(r.touched)), func(addr uint64) bool { return r.Pages[addr/pageSize] == nil })
	return r
}

// BenchmarkRead times a walk over pages that are already at hand.
func BenchmarkRead(b *testing.B) {
	for _, c := range mpitest.Configs(b, mpitest.OpenMPI, "ob1", "ucx", "cm") {
		for _, program := range []string{"random.c 1 200", "flood.c 100000"} {
			words := strings.Fields(program)
			if hasFabric(c) && words[0] == "flood.c" { // the providers hold only so many
				continue
			}
			b.Run(c.String()+"/"+program, func(b *testing.B) {
				r := record(b, c, 2, words[0], words[1:]...)
				reader, threads := r.bind(0), []msgq.Thread{r.Thread}
				var q snapshot.Queues
				for b.Loop() {
					q = reader.Read(r, threads).Queues
				}
				b.ReportMetric(float64(len(q.Sends)+len(q.Receives)+len(q.Unexpected)), "listed")
				b.ReportMetric(float64(len(r.Pages)), "pages")
			})
		}
	}
}
