package commlib

import (
	"regexp"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// SessionEnd is the last call of a program that uses sessions alone.
const SessionEnd = "MPI_Session_finalize"

var mpiTerms = Terms{
	Name:               "MPI",
	Comm:               "communicator",
	Init:               "MPI_Init",
	Final:              "MPI_Finalize",
	NonblockingReceive: "MPI_Irecv",
	Exchange:           "MPI_Sendrecv",
	StartupService:     "the launcher's PMIx or PMI service",
	MustFinalize:       true,
	Traceable:          true,
}

// MPI describes Open MPI, MPICH and the libraries derived from them.
var MPI = &Library{
	ID:         snapshot.LibraryMPI,
	Name:       "MPI",
	Terms:      mpiTerms,
	Origin:     snapshot.OriginMPI,
	Markers:    []string{"PMPI_Comm_rank", "PMPI_Finalize"},
	FilePrefix: "libmpi",
	Parts: []string{
		// The bindings for Fortran, C++ and Python, and pdbg's tracing library.
		"pmpi_finalize_", "pmpi_finalize_f08_", "_ZN3MPI4InitEv", "PyInit_MPI", "pdbg_trace",
		// Open MPI's own layers, and the launchers' client libraries.
		"ompi_mpi_finalize", "opal_progress", "orte_init", "PMIx_Init", "PMI2_Init", "PMI_Init", "pals_init",
		// The networks and the libraries of collectives.
		"ucp_init_version", "uct_worker_create", "ucs_async_context_init", "ucm_set_event_handler", "fi_getinfo", "fi_prov_ini",
		"ibv_open_device", "mlx4dv_query_device", "mlx5dv_query_device", "efadv_query_device",
		"rdma_create_id", "psm2_init", "psm_init", "cxil_open_device",
		"ucc_init_version", "hcoll_init", "sharp_coll_init",
	},
	PluginFolders: []string{"openmpi", "openmpi3", "pmix", "ucx", "ucc", "hcoll", "libfabric", "libibverbs"},
	Internals:     regexp.MustCompile(`^(ompi_|opal_|orte_|mca_|pmix_|PMIx_|uc[pst]_|MPI[DRIL]\w*_|MPI::|progress_engine$)`),
	Scripts:       regexp.MustCompile(`/mpi4py/`),
	InlinePrefix:  "MPI::",

	CallName: mpiCallName,
	JumpTargets: map[string]string{
		"ompi_mpi_finalize": "MPI_Finalize",
		"ompi_mpi_init":     "MPI_Init",
		"ompi_mpi_abort":    "MPI_Abort",
	},
	Calls:         mpiCalls(),
	Polls:         strings.Fields("MPI_Test MPI_Iprobe MPI_Testall MPI_Testany MPI_Improbe MPI_Testsome MPI_Request_get_status MPI_Win_test MPI_Parrived"),
	ProgressLoops: []string{"opal_progress", "ucp_worker_progress"},
	WaitLoops: []string{
		"ompi_request_default_wait", "ompi_sync_wait_mt", "MPIDI_progress_test", "MPID_Progress_wait", "MPIR_Wait", "MPIC_Wait",
		"sched_yield", "pthread_barrier_wait",
	},
	ErrorPrefix:   "MPIR_Err_",
	AbortMessage:  regexp.MustCompile(`Abort\((-?\d+)\) on node \d+(?:[^:\n]{0,40}: Fatal error in (?:internal_|P?MPI_)(\w+))?`),
	FatalHandlers: regexp.MustCompile(`^(ompi_mpi_abort|ompi_mpi_errors_(are_fatal|abort)_\w+|MPIR_Handle_fatal_error|MPID_Abort)$`),

	Hooks: []string{
		"MPIX_Async_start", "MPIX_Grequest_start", "MPIX_Grequest_class_create", "MPIX_Continue", "MPI_T_event_register_callback",
		"opal_progress_register", "opal_progress_thread_init", "opal_sync_event_base", "PMIx_Register_event_handler",
		"ucp_worker_", "uct_worker_", "ucs_async_",
		// An MPI that was built for one of these switches to the program's other user-level threads as it waits.
		"ABT_thread_create", "qthread_fork",
	},

	// Hydra uses it to tell of a failed rank.
	OwnSignals: map[string]string{MPICH: "SIGUSR1", MVAPICH + " ": "SIGUSR1", IntelMPI: "SIGUSR1"},

	Settings:        regexp.MustCompile(`^(OMPI_MCA_(pml|btl|bml|mtl|osc|coll|io|fs|fcoll|smsc|accelerator|mpi|opal)(_\w+)?|(UCX|UCC|HCOLL|FI|MPIR_CVAR|MPICH|I_MPI|MV2|PSM[23]|SLINGSHOT)_\w+)$`),
	PerRankSettings: regexp.MustCompile(`I_MPI_(PIN|INFO|HYDRA)_|INTERFACE_HOSTNAME`),
}

// mpiBinding matches an MPI function as C, the Fortran interfaces and the
// libraries' wrappers for those spell it.
var mpiBinding = regexp.MustCompile(`(?i)^(?:p?mpi(x?)|ompi)_(\w+?)(?:_f08ts|_f08|_fts|_f)?(_large)?_{0,2}$`)

// mpiCallName returns the C name of the MPI function that symbol stands for.
// The library is asked, since programs have functions like mpi_setup too.
func mpiCallName(symbol string, defines func(string) bool) string {
	if head := symbol[:min(len(symbol), 4)]; !strings.Contains(strings.ToLower(head), "mpi") {
		return ""
	}
	m := mpiBinding.FindStringSubmatch(symbol)
	if m == nil || (strings.HasPrefix(symbol, "ompi_") && !strings.HasSuffix(symbol, "_f")) {
		return ""
	}
	// A large-count variant is the same function to all that pdbg does.
	stem := strings.TrimSuffix(strings.ToLower(m[2]), "_c")
	name := "MPI" + strings.ToUpper(m[1]) + "_" + strings.ToUpper(stem[:min(len(stem), 1)]) + stem[min(len(stem), 1):]
	if !defines("P" + name) {
		return ""
	}
	return name
}
