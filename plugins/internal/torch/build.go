package torch

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// The minor versions of PyTorch 2 between which the reader has been tested.
const oldest, newest = 5, 14

// mutexSize is that of glibc's pthread_mutex_t.
var mutexSize = map[string]uint64{"amd64": 40, "arm64": 48}[runtime.GOARCH]

// build is what is known of a process's PyTorch before any of its objects is read.
type build struct {
	// product is like "PyTorch 2.13.0".
	product string
	// unsupported says why its structures are not read, if they are not.
	unsupported string
	// These are the first word of each object of a class.
	groupClass, contextClass, transportClass, pairClass, tensorClass uint64
	core                                                             msgq.Module
	// device is the module with the backend for NCCL. It and these classes are zero unless that is read.
	device                                           msgq.Module
	deviceGroupClass, watchdogClass, deviceWorkClass uint64
}

var versionLine = regexp.MustCompile(`(?m)^__version__ = ['"]((\d+)\.(\d+)[\w.+]{0,40})['"]`)

// recognize returns nil unless the process has loaded PyTorch.
func recognize(p *msgq.Process) *build {
	scope := procmem.Named(p, "libtorch_cpu", "libc10.")[1:]
	core := scope.Definer("_ZTVN4c10d5StoreE")
	if core == nil {
		return nil
	}
	class := func(name string) uint64 {
		if table := scope.Optional("_ZTVN" + name + "E"); table != 0 {
			return table + 2*word
		}
		return 0
	}
	b := &build{product: "PyTorch of an unknown version", core: core, groupClass: class("4c10d16ProcessGroupGloo"), contextClass: class("4gloo10rendezvous7Context"),
		transportClass: class("4gloo9transport3tcp7Context"), pairClass: class("4gloo9transport3tcp4Pair"), tensorClass: class("3c1010TensorImpl")}
	minor := 0
	if m := versionLine.FindSubmatch(versionFile(p)); m != nil {
		b.product = "PyTorch " + string(m[1])
		if string(m[2]) == "2" {
			minor, _ = strconv.Atoi(string(m[3]))
		}
	}
	switch {
	case minor < oldest || minor > newest:
		b.unsupported = fmt.Sprintf("pdbg reads the queues of PyTorch 2.%d to 2.%d, and this is %s; use one of those, or a newer pdbg", oldest, newest, b.product)
	case b.groupClass == 0 || b.transportClass == 0:
		b.unsupported = "this PyTorch was built without gloo, whose queues pdbg reads; go by the stacks"
	}
	if minor >= oldestOnNCCL && minor <= newest {
		scope = procmem.Named(p, commlib.PyTorch.BackendPrefix)[1:]
		b.device, b.deviceGroupClass = scope.Definer("_ZTVN4c10d16ProcessGroupNCCLE"), class("4c10d16ProcessGroupNCCL")
		b.watchdogClass, b.deviceWorkClass = class("4c10d16ProcessGroupNCCL8Watchdog"), class("4c10d16ProcessGroupNCCL8WorkNCCL")
	}
	return b
}

// versionFile returns torch/version.py, which lies beside the package's extension module.
func versionFile(p *msgq.Process) []byte {
	for _, m := range p.Modules {
		if folder, name := filepath.Split(m.Path()); p.ReadFile != nil && strings.HasPrefix(name, "_C.") && filepath.Base(folder) == "torch" {
			text, _ := p.ReadFile(folder + "version.py") // without it the version is unknown
			return text
		}
	}
	return nil
}
