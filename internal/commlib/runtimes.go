package commlib

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/snapshot"
)

// Runtime is a kind of module that is neither the program's nor a communication
// library's. Run-times are known by their whole file names, less the version.
type Runtime int

// The kinds.
const (
	NoRuntime Runtime = iota
	// Base is the C, C++ and Fortran libraries, the loader and the sanitizers.
	Base
	// Allocator is a replacement for malloc.
	Allocator
	OpenMP
	// GPU is a device's driver, run-time or library of collectives. Its threads run the program's host callbacks.
	GPU
	Python
)

// library matches a library's file, with the version or the hash that some packagers add.
func library(names string) string { return `^lib(` + names + `)(-[\da-f.]+)?\.so(\.|$)` }

var runtimes = []struct {
	kind Runtime
	file *regexp.Regexp
}{
	{Base, regexp.MustCompile(`^ld-(linux|[\d.]+\.so)|^\[vdso\]$|^libclang_rt\.|` +
		library(`c|m|z|dl|rt|numa|atomic|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|gfortran|quadmath|ifcore|ffi|[altm]san|ubsan|hwasan`))},
	{Allocator, regexp.MustCompile(library(`jemalloc|tcmalloc(_minimal)?|mimalloc|tbbmalloc(_proxy)?|pdbg_heap`))},
	{OpenMP, regexp.MustCompile(library(`gomp|omp|iomp5`))},
	{GPU, regexp.MustCompile(library(`cuda|cudart|nccl|rccl|amdhip64|hsa-runtime64|ze_loader|ze_intel_gpu|OpenCL`))},
	{Python, regexp.MustCompile(`^(lib)?python[\d.]*[dt]?(\.so|$)`)},
}

// runtimeByFile remembers the answers of RuntimeOf.
var runtimeByFile sync.Map

// RuntimeOf returns the kind of run-time that a file name stands for.
func RuntimeOf(file string) Runtime {
	if kind, ok := runtimeByFile.Load(file); ok {
		return kind.(Runtime)
	}
	kind := NoRuntime
	for _, r := range runtimes {
		if r.file.MatchString(file) {
			kind = r.kind
		}
	}
	runtimeByFile.Store(file, kind)
	return kind
}

// deviceNames has the product that each library of a GPU belongs to, by the start of its name.
var deviceNames = map[string]string{"libcuda": "CUDA", "libamdhip": "HIP", "libhsa": "HIP", "libnccl": "NCCL", "librccl": "RCCL", "libze": "Level Zero", "libOpenCL": "OpenCL"}

// DeviceOf names the outermost library of a GPU on a stack, like "NCCL", or returns "".
func DeviceOf(frames []snapshot.Frame) string {
	for _, f := range slices.Backward(frames) {
		if strings.Contains(f.Function, "ProcessGroupNCCL::") {
			return "NCCL"
		}
		if RuntimeOf(f.Module) != GPU {
			continue
		}
		for start, name := range deviceNames {
			if strings.HasPrefix(f.Module, start) {
				return name
			}
		}
	}
	return ""
}

var (
	// linkedRuntime matches the start-up code and the sanitizers that are linked into a program.
	linkedRuntime = regexp.MustCompile(`^(_start|__libc_\w+|start_thread|_*clone3?|__+interceptor_\w+|_Z\w*?\d+(__[alt]san|__sanitizer|asan_thread_start)\w*)$`)
	// pollingFunction matches what libraries call between two polls, also through
	// pointers. None of them takes long.
	pollingFunction = regexp.MustCompile(`^_*(interceptor_)?(sched_yield|clock_gettime|gettimeofday|pthread_(mutex_(try|un)lock|spin_\w+))$`)
)
