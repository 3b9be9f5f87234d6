package commlib

import (
	"regexp"
	"strings"
)

// The calls of PyTorch's backend for NCCL. It waits in those that issue an operation while it
// connects to the other members, and in a barrier to its end.
const (
	deviceWorkWait   = "WorkNCCL.wait"
	DeviceBarrier    = "ProcessGroupNCCL.barrier"
	DeviceCollective = "ProcessGroupNCCL.collective"
	DeviceSend       = "ProcessGroupNCCL.send"
	DeviceReceive    = "ProcessGroupNCCL.recv"
)

// BackendMethod starts the symbols of that backend.
const BackendMethod = "_ZN4c10d16ProcessGroupNCCL"

var ncclPerRankSettings = regexp.MustCompile(`^NCCL_(HOSTID|DEBUG_FILE)$`)

var backendCalls = map[string]string{
	"WorkNCCL4wait": deviceWorkWait, "barrier": DeviceBarrier, "send": DeviceSend, "recv": DeviceReceive,
	"allreduce": DeviceCollective, "allgather": DeviceCollective, "alltoall": DeviceCollective, "broadcast": DeviceCollective,
	"reduce": DeviceCollective, "gather": DeviceCollective, "scatter": DeviceCollective,
}

// NCCL describes NVIDIA's library of collectives. Its calls only launch work on a GPU, so a
// rank waits for that work later, in whatever call needs the GPU. Its frames stay the system's.
var NCCL = &Library{
	ID:   "nccl",
	Name: "NCCL",
	Terms: Terms{
		Name: "NCCL", Comm: "communicator", Init: "ncclCommInitRank", Final: "ncclCommDestroy",
		NonblockingReceive: "ncclRecv", Exchange: "ncclGroupStart", StartupService: "NCCL_SOCKET_IFNAME",
		AdviceIfMessagesWait: "A send or a receive holds up all that is launched after it, until its other end runs. Launch those that need each other " +
			"together: between ncclGroupStart and ncclGroupEnd, or with batch_isend_irecv in PyTorch.",
	},
	Origin:     PyTorch.Origin,
	Embedded:   true,
	Markers:    []string{"ncclGetUniqueId"},
	FilePrefix: "libnccl",
	Internals:  none,
	Scripts:    none,

	CallName:       func(string, func(string) bool) string { return "" },
	DeviceCallName: ncclCallName,
	Calls:          ncclCalls,

	FatalHandlers:   none,
	Settings:        regexp.MustCompile(`^NCCL_\w+$`),
	PerRankSettings: ncclPerRankSettings,
}

var ncclCalls = rows("", map[Call]string{
	// A launch waits once the GPU's queue is full, and a copy or an allocation for all that is before it.
	{Class: Device}: `cudaStreamSynchronize cudaDeviceSynchronize cudaEventSynchronize cudaMemcpy cudaMemcpyAsync cudaMalloc cudaFree
		cudaHostAlloc cudaMallocHost cudaFreeHost cudaLaunchKernel cudaLaunchKernelExC cudaGraphLaunch
		cuStreamSynchronize cuCtxSynchronize cuEventSynchronize cuMemcpyDtoH cuMemcpyDtoHAsync cuLaunchKernel cuLaunchKernelEx
		ncclAllReduce ncclBroadcast ncclBcast ncclReduce ncclAllGather ncclReduceScatter ncclAlltoAll ncclGather ncclScatter
		ncclSend ncclRecv ncclGroupEnd ncclCommFinalize ncclCommDestroy ` +
		strings.Join([]string{deviceWorkWait, DeviceBarrier, DeviceCollective, DeviceSend, DeviceReceive}, " "),
	{Class: Collective, Object: Group}: "ncclCommInitRank ncclCommInitRankConfig ncclCommInitRankScalable ncclCommSplit",
})

func ncclCallName(symbol string) string {
	if method, ok := strings.CutPrefix(symbol, BackendMethod); ok {
		method = strings.TrimLeft(method, "0123456789_")
		for start, call := range backendCalls {
			if strings.HasPrefix(method, start) {
				return call
			}
		}
	}
	// NCCL's functions have a second name for profilers, and CUDA's a suffix for each version and kind of stream.
	name, _, _ := strings.Cut(strings.TrimPrefix(symbol, "p"), "_")
	if ncclCalls[name].Class == Unknown {
		return ""
	}
	return name
}
