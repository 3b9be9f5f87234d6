package ch4

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sync"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// build is what the library says of itself.
type build struct {
	product commlib.Product
	// release is that of the MPICH that it is or derives from, like "4.0". It is
	// empty if unknown.
	release string
	// device is like "ch4:ucx".
	device string
	abi
}

// derivative is the name of a product that pdbg does not know.
const derivative = "MPICH derivative"

var (
	versionPattern = regexp.MustCompile(`\x00((\d\.\d+)[\w.]*)\x00`)
	builds         sync.Map // by the library's ID
)

func buildOf(v *procmem.View, library msgq.Module) build {
	once, _ := builds.LoadOrStore(library.ID(), sync.OnceValue(func() build { return readBuild(v, library) }))
	return once.(func() build)()
}

func readBuild(v *procmem.View, library msgq.Module) build {
	scope := procmem.Scope{library}
	rodata, _ := library.Section(".rodata")
	b := build{product: commlib.ProductIn(rodata), abi: abiOf(scope)}
	device, version, release := readConstants(v, scope, rodata)
	if device == "" { // a static link leaves them out unless the program asks for the version
		device, release = deviceBySymbols(scope), newest(scope, newVariables)
		version, b.product.Name = release, cmp.Or(b.product.Name, commlib.MPICH)
	}
	b.device = device
	// A vendor may put its own version where MPICH has its, so that number is not
	// the release. The functions that the library has are evidence of that.
	byFunctions := newest(scope, newFunctions)
	switch name := b.product.Name; {
	case name == commlib.IntelMPI, name == commlib.CrayMPICH:
		// These have their own transports, and functions of later releases.
	case name == commlib.MPICH && release >= byFunctions:
		b.product.Version, b.release = version, release
	case name == commlib.MPICH, name == "":
		b.product, b.release = commlib.Product{Name: derivative, Version: version}, byFunctions
	default:
		b.product.Version, b.release = version, byFunctions
	}
	return b
}

// readConstants reads those that MPI_Get_library_version prints. They have no
// symbols in most builds, but the version follows soon after the device.
func readConstants(v *procmem.View, scope procmem.Scope, rodata []byte) (device, version, release string) {
	const near = 16 << 10
	name, numbers := v.PeekBytes(scope.Optional("MPII_Version_device"), maxName), v.PeekBytes(scope.Optional("MPII_Version_string"), maxName)
	if len(name) == 0 || len(numbers) == 0 {
		for _, prefix := range []string{"\x00ch4:", "\x00ch3:"} {
			if at := bytes.Index(rodata, []byte(prefix)); at >= 0 {
				name, numbers = rodata[at+1:], rodata[at:min(at+near, len(rodata))]
				break
			}
		}
	}
	name, _, _ = bytes.Cut(name, []byte{0})
	if m := versionPattern.FindSubmatch(append([]byte{0}, numbers...)); m != nil {
		version, release = string(m[1]), string(m[2])
	}
	return string(name), version, release
}

// addedSymbol is a symbol that a release brought.
type addedSymbol struct{ release, symbol string }

// The newest come first. The functions are there in a stripped library too, and
// the variables in any static link.
var (
	newFunctions = []addedSymbol{
		{"5.0", "PMPI_Abi_get_version"},
		{"4.3", "PMPIX_Async_start"},
		{"4.2", "PMPI_Comm_attach_buffer"},
		{"4.1", "PMPIX_Stream_create"},
		{"4.0", "PMPI_Session_init"},
	}
	newVariables = []addedSymbol{
		{"5.0", "MPIR_Worlds"},
		{"4.3", "MPIR_THREAD_VCI_GPU_MUTEX"},
		{"4.2", "MPIR_threadcomm_array"},
		{"4.1", "MPIR_Stream_mem"},
		{"4.0", "MPIR_Session_mem"},
	}
)

// newest returns the latest release whose added symbol the library has, or "".
func newest(scope procmem.Scope, addedSymbols []addedSymbol) string {
	i := slices.IndexFunc(addedSymbols, func(n addedSymbol) bool { return scope.Optional(n.symbol) != 0 })
	if i < 0 {
		return ""
	}
	return addedSymbols[i].release
}

func deviceBySymbols(scope procmem.Scope) string {
	has := func(symbol string) bool { return scope.Optional(symbol) != 0 }
	switch {
	case !has("MPIDI_global"):
		return ""
	case has("MPIDI_UCX_global") && !has("MPIDI_POSIX_global"):
		return "ch4:ucx"
	}
	return "ch4"
}
