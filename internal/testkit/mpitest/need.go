package mpitest

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// InCI reports whether the tests run in CI, where nothing may be missing.
func InCI() bool { return os.Getenv("CI") != "" }

// Need skips a test that this machine cannot run, except in CI, where it fails.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	if !have && InCI() {
		t.Fatalf("CI must have %s", what)
	} else if !have {
		t.Skipf("needs %s", what)
	}
}

// NeedRoot is Need for the rights of root.
func NeedRoot(t testing.TB) {
	t.Helper()
	Need(t, os.Geteuid() == 0, "root")
}

// NeedPrograms is Need for programs on the PATH.
func NeedPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := exec.LookPath(name)
		Need(t, err == nil, name)
	}
}

// NeedPreloads is Need for the system's libraries that an LD_PRELOAD among the settings names.
// The loader only warns of one that is missing.
func NeedPreloads(t testing.TB, settings []string) {
	t.Helper()
	for _, setting := range settings {
		if libraries, ok := strings.CutPrefix(setting, "LD_PRELOAD="); ok {
			warning, _ := exec.Command("env", setting, "true").CombinedOutput()
			Need(t, !bytes.Contains(warning, []byte("cannot be preloaded")), libraries)
		}
	}
}

// NeedNumPyOnOpenBLAS is Need for the system's NumPy, with the BLAS that has threads.
func NeedNumPyOnOpenBLAS(t testing.TB) {
	t.Helper()
	const check = `import numpy; assert "libopenblas" in open("/proc/self/maps").read()`
	Need(t, exec.Command("/usr/bin/python3", "-c", check).Run() == nil, "the system's NumPy and OpenBLAS")
}

// NeedWatchpoints is Need for perf's hardware watchpoints.
func NeedWatchpoints(t testing.TB) {
	t.Helper()
	Need(t, HasWatchpoints(), "hardware watchpoints from perf_event_open")
}

// HasWatchpoints reports whether the kernel lends this user a debug register. It
// asks the kernel itself, so that a fault in pdbg cannot pass for their absence.
func HasWatchpoints() bool {
	const onWrite, anyAddress, wordSize = 2, 1 << 20, 8
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv, Bp_type: onWrite, Ext1: anyAddress, Ext2: wordSize,
	}
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return false
	}
	_ = unix.Close(fd)
	return true
}
