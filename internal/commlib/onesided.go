package commlib

import (
	"regexp"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// none matches nothing.
var none = regexp.MustCompile(`\b\B`)

// OpenSHMEM describes the waits of that library. Its traffic moves no counter, so none of
// them is ever proven.
var OpenSHMEM = &Library{
	ID:            "openshmem",
	Name:          "OpenSHMEM",
	Terms:         mpiTerms,
	Origin:        snapshot.OriginMPI,
	Layered:       true,
	Markers:       []string{"shmem_barrier_all"},
	FilePrefix:    "liboshmem",
	PluginFolders: []string{"openmpi", "openmpi3"},
	Internals:     regexp.MustCompile(`^(oshmem_|shmem_internal_)`),
	Scripts:       regexp.MustCompile(`/shmem4py/`),
	CallName:      shmemCallName,
	Calls: rows("shmem_", map[Call]string{
		{Class: Synchronizing}: "barrier_all sync_all malloc calloc realloc align free finalize",
		{Class: Collective}:    "barrier sync team_sync broadcast collect fcollect alltoall alltoalls to_all reduce",
		{Class: OneSided}:      "wait wait_until wait_until_all wait_until_any wait_until_some signal_wait_until set_lock quiet",
		{Class: Test}:          "test",
		{Class: Init}:          "init init_thread",
		{Class: Abort}:         "global_exit",
	}),
	FatalHandlers: none, Settings: regexp.MustCompile(`^SHMEM_\w+$`), PerRankSettings: none,
}

// shmemFunction matches the functions that wait, in their forms for each type and operator.
var shmemFunction = regexp.MustCompile(`^p?shmem_(?:[a-z0-9]+_){0,2}?(barrier_all|sync_all|malloc|calloc|realloc|align|free|finalize|barrier|team_sync|sync|` +
	`broadcast|f?collect|alltoalls?|to_all|reduce|signal_wait_until|wait(?:_until(?:_all|_any|_some)?)?|set_lock|quiet|test|init|init_thread|global_exit)(?:32|64|mem)?_?$`)

func shmemCallName(symbol string, defines func(string) bool) string {
	if !strings.Contains(symbol[:min(len(symbol), len("pshmem_"))], "shmem_") || strings.Contains(symbol, "_internal_") {
		return ""
	}
	if m := shmemFunction.FindStringSubmatch(symbol); m != nil && defines(symbol) {
		return "shmem_" + m[1]
	}
	return ""
}

// Coarrays describes the statements of Fortran that OpenCoarrays waits in by reading
// memory again and again. Its other waits are MPI's own.
var Coarrays = &Library{
	ID:        "coarrays",
	Name:      "coarrays",
	Terms:     mpiTerms,
	Origin:    snapshot.OriginMPI,
	Layered:   true,
	Markers:   []string{"_gfortran_caf_event_wait"},
	Internals: none, Scripts: none,
	CallName: func(symbol string, _ func(string) bool) string {
		return map[string]string{"_gfortran_caf_event_wait": "event wait", "_gfortran_caf_lock": "lock"}[symbol]
	},
	Calls:         map[string]Call{"event wait": {Class: OneSided}, "lock": {Class: OneSided}},
	FatalHandlers: none, Settings: none, PerRankSettings: none,
}

func rows(prefix string, names map[Call]string) map[string]Call {
	calls := map[string]Call{}
	for call, list := range names {
		for name := range strings.FieldsSeq(list) {
			calls[prefix+name] = call
		}
	}
	return calls
}
