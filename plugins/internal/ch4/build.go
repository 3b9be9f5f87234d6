package ch4

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// build is what the library says of itself.
type build struct {
	// version is like "4.0.2", release like "4.0" and device like "ch4:ucx".
	version, release, device string
}

var (
	versionPattern = regexp.MustCompile(`\x00((\d\.\d+)[\w.]*)\x00`)
	builds         sync.Map // by the library's ID
)

// buildOf reads the constants that MPI_Get_library_version prints. They have
// no symbols in most builds, but the version follows soon after the device.
func buildOf(v *procmem.View, library msgq.Module) build {
	const near = 16 << 10
	once, _ := builds.LoadOrStore(library.ID(), sync.OnceValue(func() build {
		scope := procmem.Scope{library}
		device, version := v.PeekBytes(scope.Optional("MPII_Version_device"), maxName), v.PeekBytes(scope.Optional("MPII_Version_string"), maxName)
		if len(device) == 0 || len(version) == 0 {
			rodata, _ := library.Section(".rodata")
			for _, prefix := range []string{"\x00ch4:", "\x00ch3:"} {
				if at := bytes.Index(rodata, []byte(prefix)); at >= 0 {
					device, version = rodata[at+1:], rodata[at:min(at+near, len(rodata))]
					break
				}
			}
		}
		if len(device) == 0 {
			return buildBySymbols(scope)
		}
		name, _, _ := bytes.Cut(device, []byte{0})
		b := build{device: string(name)}
		if m := versionPattern.FindSubmatch(append([]byte{0}, version...)); m != nil {
			b.version, b.release = string(m[1]), string(m[2])
		}
		return b
	}))
	return once.(func() build)()
}

// newcomers has a variable that each release brought, the newest first.
var newcomers = []struct{ release, symbol string }{
	{"5.0", "MPIR_Worlds"},
	{"4.3", "MPIR_THREAD_VCI_GPU_MUTEX"},
	{"4.2", "MPIR_threadcomm_array"},
	{"4.1", "MPIR_Stream_mem"},
	{"4.0", "MPIR_Session_mem"},
}

// buildBySymbols tells a build from its variables. A static link leaves the
// constants out unless the program asks for the version.
func buildBySymbols(scope procmem.Scope) (b build) {
	has := func(symbol string) bool { return scope.Optional(symbol) != 0 }
	if has("MPIDI_global") {
		b.device = "ch4"
		if has("MPIDI_UCX_global") && !has("MPIDI_POSIX_global") {
			b.device = "ch4:ucx"
		}
	}
	for _, n := range newcomers {
		if has(n.symbol) {
			b.version, b.release = n.release, n.release
			break
		}
	}
	return b
}
