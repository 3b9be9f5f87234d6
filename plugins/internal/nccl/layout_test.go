package nccl

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// withDWARF is a module that has nothing else.
type withDWARF struct {
	msgq.Module
	data *dwarf.Data
}

func (m withDWARF) DWARF() *dwarf.Data { return m.data }

func TestTablesAgreeWithDebugInformation(t *testing.T) {
	const inCI = 29
	for minor := range tables {
		version := fmt.Sprint("2.", minor)
		t.Run(version, func(t *testing.T) {
			file, err := elf.Open(filepath.Join(mpitest.Cache(), "nccl", version, "lib", "libnccl.so.2"))
			if minor != inCI && os.IsNotExist(err) {
				t.Skip("`make matrix` installs the version")
			}
			mpitest.Need(t, err == nil, "NCCL "+version+" (scripts/nccl.sh "+version+")")
			defer file.Close()
			data, err := file.DWARF()
			mpitest.Must(t, err)
			var want, got fields
			mpitest.Must(t, procmem.Try(func() { layout.FromDWARF[fields](withDWARF{data: data}, nil).Learn(&want) }))
			if fromTable(minor).Learn(&got); got != want {
				t.Errorf("want %+v\ngot  %+v", want, got)
			}
		})
	}
}
