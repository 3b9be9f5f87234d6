package mpitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Lender returns the build whose libfabric provider a configuration borrows, or its own.
func (c Config) Lender() Build {
	switch {
	case strings.HasSuffix(c.Engine, "-cxi"):
		return NewBuild("mvapich-4.1")
	case strings.HasSuffix(c.Engine, "-psm3"):
		return NewBuild("impi-2021.17")
	}
	return c.Build
}

// borrowedEnv runs a job on a provider that only another build has.
func (c Config) borrowedEnv() []string {
	lib := filepath.Join(c.Lender().Prefix, "lib")
	switch {
	case strings.HasSuffix(c.Engine, "-cxi"):
		return []string{"CXIP_SKIP_AMA_CHECK=1", "LD_PRELOAD=" + standInCard() + ":" + filepath.Join(lib, "libfabric.so.1")}
	case strings.HasSuffix(c.Engine, "-psm3"):
		return []string{"FI_PROVIDER_PATH=" + lib, "PSM3_DEVICES=self,shm"}
	}
	return nil
}

// standInCard builds testprogs/cxi, and returns the library.
var standInCard = sync.OnceValue(func() string {
	library := filepath.Join(Cache(), "libcxi-stand-in.so")
	partial := partialName(library)
	out, err := exec.Command("gcc", "-g", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread",
		Source("cxi/libcxi.c"), Source("cxi/nic.c"), "-o", partial).CombinedOutput()
	if err == nil {
		err = os.Rename(partial, library)
	}
	if err != nil {
		panic(fmt.Sprintf("building the stand-in for libcxi: %v\n%s", err, out))
	}
	return library
})

// removeRegions removes the shared memory that libfabric's shm and psm3 leave when
// their processes are killed. It goes by process id, and a later job
// that meets such a file may hang.
func removeRegions(pids []int) {
	for _, pid := range pids {
		regions, _ := filepath.Glob(fmt.Sprintf("/dev/shm/psm3_shm.%d.0x%x????????:*", os.Getuid(), pid))
		for _, region := range append(regions, fmt.Sprintf("/dev/shm/%d:%d:0", pid, os.Getuid())) {
			_ = os.Remove(region) // most have none
		}
	}
}
