package mpitest

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// PyTorch is an installation that scripts/pytorch.sh makes, by its name there.
type PyTorch string

// NewestPyTorch is the one that all tests use, unless PDBG_TEST_PYTORCH lists others.
const NewestPyTorch PyTorch = "2.14"

// PyTorches returns the installations to test.
func PyTorches() (all []PyTorch) {
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("PDBG_TEST_PYTORCH"), string(NewestPyTorch)), ",") {
		all = append(all, PyTorch(name))
	}
	return all
}

// Tool returns the path of one of its programs.
func (p PyTorch) Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Cache(), "pytorch", string(p), "bin", name)
	_, err := os.Stat(path)
	Need(t, err == nil, name+" of PyTorch "+string(p)+" (scripts/pytorch.sh "+string(p)+")")
	return path
}

// Torchrun returns the command that starts ranks of testprogs/torch/faults.py on this machine.
func (p PyTorch) Torchrun(t testing.TB, ranks int, args ...string) []string {
	return append([]string{p.Tool(t, "torchrun"), "--standalone", "--nproc-per-node", strconv.Itoa(ranks), Source("torch/faults.py")}, args...)
}

// SparePort returns a port of loopback on which nothing listens.
func SparePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// TorchEnv returns the environment for a PyTorch job, with some more settings.
func TorchEnv(more ...string) []string {
	return append(append(os.Environ(), "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo"), more...)
}
