package openmpi

import (
	"path/filepath"
	"strings"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/ucx"
)

// uccProgress adds the counters of the UCX workers that UCC has made for itself.
func (w *Walk) uccProgress(d *procmem.Digest) {
	if w.uccWorkers == nil {
		w.uccWorkers = w.findUCCWorkers()
	}
	for i := range w.uccWorkers {
		w.uccWorkers[i].Progress(w.View, d)
	}
}

// findUCCWorkers follows the component's pointer to UCC's context. That has a
// list of the functions to poll, each with its argument, and for a worker those
// are ucp_worker_progress and the worker.
func (w *Walk) findUCCWorkers() (workers []ucx.Counters) {
	const (
		contextWords, mostEntries          = 128, 16
		entryNext, entryFunction, entryArg = word, 2 * word, 3 * word
	)
	component, size := w.Symbols.Lookup("mca_coll_ucc_component")
	library := ucx.Library(w.Process)
	if component == 0 || library == nil || len(procmem.Named(w.Process, "libucc_tl_ucp")) == 0 { // UCC loads that as it starts
		return nil
	}
	progress := procmem.Scope{library}.Optional("ucp_worker_progress")
	for _, context := range w.PeekWords(component, size/word) {
		if w.IsStatic(context) {
			continue
		}
		for i, entry := range w.PeekWords(context, contextWords) {
			// The list is circular, and each link follows the one that points back.
			head := context + uint64(i)*word - entryNext
			if !w.Holds(entry, head) {
				continue
			}
			for n := 0; n < mostEntries && entry != head; n++ {
				worker, _ := w.Peek(entry + entryArg)
				if w.Holds(entry+entryFunction, progress) && ucx.IsWorker(w.View, worker) {
					workers = append(workers, ucx.OpenCounters(w.View, worker))
				}
				entry, _ = w.Peek(entry + entryNext)
			}
		}
	}
	return workers
}

// countsUCC reports whether all of UCC's traffic passes those workers. Its other
// transports are libraries of their own.
func (w *Walk) countsUCC() bool {
	for _, m := range w.Process.Modules {
		transport, ok := strings.CutPrefix(filepath.Base(m.Path()), "libucc_tl_")
		if ok && !strings.HasPrefix(transport, "ucp.") && !strings.HasPrefix(transport, "self.") {
			return false
		}
	}
	return len(w.uccWorkers) > 0
}

// IsStatic reports whether a value points into Open MPI's own files.
func (w *Walk) IsStatic(value uint64) bool {
	for _, m := range w.Symbols {
		start, end := m.Span()
		if value >= start && value < end {
			return true
		}
	}
	return false
}
