package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// BenchmarkAgent is the peak memory of an agent that watches and looks at 96
// live ranks. Its node is this machine under another name.
func BenchmarkAgent(b *testing.B) {
	if os.Geteuid() != 0 {
		b.Skip("a host name of its own needs root")
	}
	c := mpitest.Configs(b, mpitest.OpenMPI, "ob1")[0]
	job, _ := hang(b, c, 96, c.Compile(b, "looks/ring.c"))
	// The front end has a PID namespace of its own, so that it sees no rank, and
	// logs in through two pipes to a shell outside it.
	dir := b.TempDir()
	rsh := filepath.Join(dir, "rsh")
	if err := os.WriteFile(rsh, fmt.Appendf(nil, "#!/bin/sh\ncat %s/out & cat >%[1]s/in; wait\n", dir), 0o755); err != nil {
		b.Fatal(err)
	}
	node := mpitest.Start(b, os.Environ(), "sh", "-c", `cd "$0" && mkfifo in out && echo listening && exec sh <in >out`, dir)
	node.Await("listening", 1)
	front := mpitest.Start(b, os.Environ(), "unshare", "--pid", "--mount-proc", "--kill-child",
		mpitest.Binary(b), "watch", "--hosts", "other", "--rsh", rsh, "--node-timeout", "1m", "--hang-after", "1s")
	var peak, private uint64
	front.Until("the diagnosis", func() bool {
		status := procfs.ReadFields(procfs.Path(node.Cmd.Process.Pid, "status"))
		peak, private = max(peak, status.Number("VmHWM:")), max(private, status.Number("RssAnon:"))
		return front.Ended()
	})
	if !strings.Contains(front.Stderr.String(), "DEADLOCK  96 ranks") || job.Ended() {
		b.Fatal(&front.Stderr)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/1024, "MiB")
	b.ReportMetric(float64(private)/1024, "private-MiB")
}
