package pmixtool

// This file keeps a tool from harming PRRTE, the launcher of Open MPI 5.

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// identity returns the name under which to connect; none lets the server choose.
//
// From 3.0.12 on, PRRTE counts a tool with a namespace of its own as a job. It
// will not exit before it hears that the tool has gone, and never hears of the
// second of two that go within a second; and it shuts down if a tool goes before
// the real job has started. A tool in the launcher's own namespace is no job.
// But such a tool can crash the earlier versions, which keep a list of tools.
func identity(at rendezvous, prrteFile string) ([]info, error) {
	const firstSpareRank = 1 << 30
	switch exports := exportsOf(prrteFile); {
	case slices.Contains(exports, "prte_pmix_tool_t_class"):
		return nil, nil
	case slices.Contains(exports, "prte_pmix_server_register_tool"):
		return []info{
			stringInfo("pmix.tool.nspace", at.Namespace),
			numberInfo("pmix.tool.rank", typeRank, firstSpareRank+uint64(os.Getpid())),
		}, nil
	case strings.HasPrefix(at.Namespace, "prte"):
		return nil, errors.New("the launcher's libprrte is missing or unknown, and the wrong kind of tool connection could harm the job")
	}
	return nil, nil
}

// exportsOf returns a library's dynamic symbols; none if it cannot be read.
func exportsOf(path string) (names []string) {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	for _, s := range symbols {
		names = append(names, s.Name)
	}
	return names
}

// wantRunning fails for an mpirun that has no job, and so may be about to exit.
// Before PMIx 6.1, a query that meets a server's shutdown deadlocks it, and
// mpirun never returns. Reading a job's attribute does not take that lock.
func (t *tool) wantRunning(at rendezvous, namespaces []string) error {
	base, _, _ := strings.Cut(at.Namespace, "@")
	if !strings.HasPrefix(base, "prterun-") {
		return nil // a persistent DVM does not exit with its jobs
	}
	// Jobs and tools are numbered as they come, and tools may come first.
	own, _ := strconv.Atoi(strings.TrimPrefix(unix.ByteSliceToString(t.self.namespace[:]), base+"@"))
	names := slices.Clone(namespaces)
	for n := 1; n < max(own, 2); n++ {
		names = append(names, fmt.Sprint(base, "@", n))
	}
	immediate := numberInfo("pmix.immediate", typeBool, 1)
	for _, name := range names {
		var size *value
		if t.get(wholeJob(name), cString("pmix.job.size"), &immediate, 1, &size) == 0 {
			return nil
		}
	}
	return errors.New("the launcher's job has ended or not yet begun")
}
