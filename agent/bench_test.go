package agent

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// cpuSeconds is the processor time that the front end has had.
func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// measure reports the time that work takes, and the peak of memory so far.
func measure(b *testing.B, name string, work func() error) {
	began, used := time.Now(), cpuSeconds()
	if err := work(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(time.Since(began).Seconds(), name+"-s")
	b.ReportMetric(cpuSeconds()-used, name+"-cpu-s")
	b.ReportMetric(float64(procfs.ReadFields("/proc/self/status").Number("VmHWM:"))/1024, name+"-MiB")
}

// BenchmarkCluster is a simulation. It gathers and diagnoses replayed ranks from 512 agent
// processes, all of which share this machine's processors with the front end.
func BenchmarkCluster(b *testing.B) {
	const agents = 512
	plain, traced := record(b), recordTraced(b)
	for _, each := range []struct {
		name string
		replay
	}{
		{"ring", replay{Recorded: plain, Count: 96}}, {"ring", replay{Recorded: plain, Count: 2048}},
		{"traced", replay{Recorded: traced, Count: 2048}}, {"mesh", replay{Recorded: plain, Count: 2048, Mesh: true}},
	} {
		size := agents * each.Count
		b.Run(fmt.Sprint(each.name, "/", size), func(b *testing.B) {
			session, _ := replayCluster(b, each.replay, agents, 5*time.Minute)
			debug.FreeOSMemory()
			_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // resets the peak
			b.ReportMetric(0, "ns/op")
			var s *snapshot.Snapshot
			// The first look also opens the tree's connections.
			for _, name := range []string{"first", "second"} {
				measure(b, name, func() (err error) {
					earlier := s
					if s, err = session.Look(b.Context()); err == nil {
						diagnose.Apply(earlier, s)
					}
					return err
				})
			}
			if s.Verdict != snapshot.Deadlock || len(s.Findings[0].Ranks) != size {
				b.Fatalf("verdict %s, doubts %q", s.Verdict, s.Doubts)
			}
			measure(b, "text", func() error { return ui.Text(io.Discard, s, ui.Options{}) })
			measure(b, "html", func() error { return ui.HTML(io.Discard, s) })
		})
	}
}
