package mpitest

import (
	"os"
	"os/exec"
	"testing"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Need skips a test that this machine cannot run, except in CI, where it fails.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	if !have && os.Getenv("CI") != "" {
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

// Full reports whether PDBG_TEST_FULL asks for every case, and not a sample.
func Full() bool { return os.Getenv("PDBG_TEST_FULL") != "" }

// Rounds returns the number of rounds or cases for a short run or a full one.
func Rounds(short, full int) int {
	if Full() {
		return full
	}
	return short
}
