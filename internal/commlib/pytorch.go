package commlib

import (
	"regexp"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

// The calls of PyTorch that its native frames show. Its Python frames may name them better.
const (
	workWait     = "Work.wait"
	storeWait    = "Store.wait"
	gradientWait = "gradient all_reduce"
)

var torchTerms = Terms{
	Name:               "torch.distributed",
	Comm:               "process group",
	Init:               "dist.init_process_group",
	Final:              "dist.destroy_process_group",
	NonblockingReceive: "dist.irecv",
	Exchange:           "dist.batch_isend_irecv",
	StartupService:     "MASTER_ADDR and MASTER_PORT",
	Timeout:            "gloo's time-out",
	RaisesIfPeerGone:   true,
	AdviceIfAborted: map[string]string{
		"gloo::transport::tcp::Pair::prepareRead": "gloo aborts there when a peer sends more than the rank expects: " +
			"the ranks called different collectives, or gave one different sizes. See below where their stacks part.",
	},
	AdviceIfBehind: map[string]string{
		gradientWait: "Every rank must run backward() as often as the others. If their shards differ in length, " +
			"use DistributedSampler, drop_last=True, or DDP's join(); if one skips a batch, all must.",
	},
}

// PyTorch describes torch.distributed. Its collectives run on threads of their own, so
// even a blocking one is a wait for a request.
var PyTorch = &Library{
	ID:         "pytorch",
	Name:       "PyTorch",
	Terms:      torchTerms,
	Origin:     snapshot.OriginMPI,
	Embedded:   true,
	Markers:    []string{"_ZTVN4c10d5StoreE"},
	FilePrefix: "libtorch_cpu",
	Internals:  regexp.MustCompile(`^_ZN(K?4c10d|K?4gloo|St6thread11_State_impl\w*4(c10d|gloo))`),
	Threads:    regexp.MustCompile(`^(pt_gloo_runloop|gloo_tcp_loop|pt_tcpstore(_uv)?|pt_nccl_(watchdg|heartbt)|_ZN4c10d16ProcessGroupGloo7runLoopEi|_ZN4gloo9transport3tcp4Loop3runEv)$`),
	Scripts:    regexp.MustCompile(`/torch/distributed/(distributed_c10d|c10d_logger|rendezvous)\.py$`),

	BackendPrefix: "libtorch_cuda",

	CallName:       torchCallName,
	ScriptCallName: torchScriptCallName,
	Calls:          torchCalls,
	EqualResults:   []string{"all_reduce", "broadcast", "all_gather", "all_gather_into_tensor"},

	FatalHandlers: none,
	LoaderWait:    regexp.MustCompile(`/torch/utils/data/dataloader\.py:_try_get_data$`),
	Rendezvous: &RendezvousNames{
		Frames: regexp.MustCompile(`/torch/distributed/(rendezvous\.py:_create_c10d_store|distributed_c10d\.py:init_process_group)$`),
		Rank:   "rank", Size: "world_size", Host: "hostname", Port: "port",
	},
	AttemptVariable:  "TORCHELASTIC_RESTART_COUNT",
	RestartsVariable: "TORCHELASTIC_MAX_RESTARTS",
	Rethrowing: regexp.MustCompile(`/torch/(distributed/(c10d_logger\.py:wrapper|distributed_c10d\.py:\w+)|autograd/graph\.py:_engine_run_backward|` +
		`nn/parallel/distributed\.py:forward|utils/_contextlib\.py:decorate_context)$|/transformers/trainer\.py:(prediction_step|training_step|_run_epoch)$`),
	// A DataLoader watches its workers with a handler in Python, which runs only between calls.
	OwnSignals: map[string]string{"PyTorch ": "SIGCHLD"},

	Settings:        regexp.MustCompile(`^(GLOO|NCCL|TORCH_(NCCL|GLOO|DISTRIBUTED))_\w+$`),
	PerRankSettings: ncclPerRankSettings,
}

var torchCalls = func() map[string]Call {
	calls := rows("dist.", map[Call]string{
		{Class: WaitAll}: `all_reduce all_reduce_coalesced reduce broadcast broadcast_object_list barrier monitored_barrier
			all_gather all_gather_into_tensor all_gather_coalesced all_gather_object gather gather_object scatter scatter_object_list
			reduce_scatter reduce_scatter_tensor all_to_all all_to_all_single`,
		{Class: Send, Mode: snapshot.ModeSynchronous}: "send send_object_list",
		{Class: Receive}:                   "recv recv_object_list",
		{Class: Init}:                      "init_process_group",
		{Class: Collective, Object: Group}: "new_group new_subgroups new_subgroups_by_enumeration",
	})
	calls[workWait], calls[gradientWait], calls[storeWait] = Call{Class: Wait}, Call{Class: WaitAny}, Call{Class: OneSided}
	return calls
}()

// torchWaits has the starts of the names of the functions in which the program waits.
var torchWaits = map[string][]string{
	workWait: {
		"4Work4wait", "16ProcessGroupGloo8SendWork4wait", "16ProcessGroupGloo8RecvWork4wait", "16ProcessGroupGloo16monitoredBarrier",
	},
	gradientWait: {"7Reducer17finalize_backward"},
	storeWait: {
		"8TCPStoreC", "8TCPStore4wait", "8TCPStore6doWait", "8TCPStore3get", "8TCPStore14waitForWorkers", "9FileStore4wait", "9FileStore3get",
		"16ProcessGroupGlooC",
	},
}

func torchCallName(symbol string, _ func(string) bool) string {
	method, ok := strings.CutPrefix(symbol, "_ZN4c10d")
	if !ok {
		return ""
	}
	for call, starts := range torchWaits {
		for _, start := range starts {
			if strings.HasPrefix(method, start) {
				return call
			}
		}
	}
	return ""
}

// torchScriptCallName names a wait after the function of torch.distributed around it,
// if that function waits in such a way by design.
func torchScriptCallName(function, native string) string {
	name := "dist." + function
	switch class := torchCalls[name].Class; {
	case class == Unknown:
	case class == Init || class == Collective:
		if native == storeWait {
			return name
		}
	case native == workWait:
		return name
	}
	return ""
}
