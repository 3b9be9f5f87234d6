package mpitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/base/procfs"
)

// journalLimit is the size at which the journal starts anew. A full run writes far less.
const journalLimit = 4 << 20

// writeJournal notes that a test begins to run jobs, and the state of the machine. The line
// is on the disk before they start, so the last one names the test under which a machine died.
func writeJournal(t testing.TB) error {
	path := filepath.Join(Cache(), "journal")
	if info, err := os.Stat(path); err == nil && info.Size() > journalLimit {
		if err := os.Rename(path, path+".old"); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND|os.O_SYNC, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	loads, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return err
	}
	load, _, _ := strings.Cut(string(loads), " ")
	_, err = fmt.Fprintf(file, "%s load=%s MemAvailable=%dM %s %s\n", time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), load,
		procfs.ReadFields("/proc/meminfo").Number("MemAvailable:")>>10, filepath.Base(os.Args[0]), t.Name())
	return err
}
