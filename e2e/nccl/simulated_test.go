// Package nccl checks pdbg on jobs that use NCCL, those of testprogs/nccl. No GPU is needed: simulated.c
// stands in for one, and for NCCL's launch code. The layouts, the RAS service and PyTorch are the real ones.
package nccl

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// installation is one that scripts/nccl.sh makes, by its name there.
type installation string

const (
	// usual is the one that all tests use, unless PDBG_TEST_NCCL lists others.
	usual installation = "2.29"
	// tooOld has no list of its communicators.
	tooOld installation = "2.22"
)

func installations() (all []installation) {
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("PDBG_TEST_NCCL"), string(usual)), ",") {
		all = append(all, installation(name))
	}
	return all
}

func (in installation) isPyTorch() bool { return strings.HasPrefix(string(in), "torch-") }

// eachLibrary runs a test on each installation of NCCL alone that pdbg reads.
func eachLibrary(t *testing.T, test func(*testing.T, installation)) {
	for _, in := range installations() {
		if !in.isPyTorch() && in != tooOld {
			t.Run(string(in), func(t *testing.T) {
				mpitest.Exclusive(t) // its jobs are short
				test(t, in)
			})
		}
	}
}

func (in installation) file(t *testing.T, name string) string {
	path := filepath.Join(mpitest.Cache(), "nccl", string(in), name)
	_, err := os.Stat(path)
	mpitest.Need(t, err == nil, name+" of NCCL "+string(in)+" (scripts/nccl.sh "+string(in)+")")
	return path
}

// members has those that simulated.c uses, by its macros for their offsets. A type alone stands for its size.
var members = map[string]string{
	"CommSize": "ncclComm", "StartMagic": "ncclComm.startMagic", "EndMagic": "ncclComm.endMagic", "Hash": "ncclComm.commHash",
	"Rank": "ncclComm.rank", "Size": "ncclComm.nRanks", "Peers": "ncclComm.peerInfo", "PeersValid": "ncclComm.peerInfoValid",
	"Operations": "ncclComm.opCount", "Collectives": "ncclComm.collOpCount", "Launches": "ncclComm.seqNumber",
	"Proxy": "ncclComm.proxyState", "AbortFlag": "ncclComm.abortFlag",
	"ConnectsTo": "ncclComm.connectSend", "ConnectsFrom": "ncclComm.connectRecv", "Messages": "ncclComm.planner.nTasksP2p",
	"Tasks": "ncclComm.planner.collTaskQueue.head", "TaskSize": "ncclTaskColl", "TaskKind": "ncclTaskColl.func",
	"PeerSize": "ncclPeerInfo", "PeerRank": "ncclPeerInfo.rank", "PeerProcess": "ncclPeerInfo.pidHash", "PeerComm": "ncclPeerInfo.comm",
	"ProxySize": "ncclProxyState", "Active": "ncclProxyState.progressState.active",
	"OpSize": "ncclProxyArgs", "OpParts": "ncclProxyArgs.subs", "OpPartCount": "ncclProxyArgs.nsubs", "OpNumber": "ncclProxyArgs.opCount",
	"OpKind": "ncclProxyArgs.coll", "OpNext": "ncclProxyArgs.next", "OpQueued": "ncclProxyArgs.nextPeer",
	"PartConnection": "ncclProxySubArgs.connection", "PartOwner": "ncclProxySubArgs.rank", "PartPeer": "ncclProxySubArgs.peer",
	"ConnectionSize": "ncclProxyConnection", "Sends": "ncclProxyConnection.send", "Transport": "ncclProxyConnection.transport",
	"RasSize": "rasRankInit", "RasAddress": "rasRankInit.addr", "RasPID": "rasRankInit.pid", "RasProcess": "rasRankInit.pidHash",
}

// simulators has the result of simulator for each installation.
var simulators = map[installation]string{}

// simulator returns simulated.c, built for the installation's library. gdb reads the offsets, so that pdbg has no part in them.
func (in installation) simulator(t *testing.T) string {
	if built, ok := simulators[in]; ok {
		return built
	}
	mpitest.NeedPrograms(t, "gdb")
	library, args := in.file(t, "lib/libnccl.so.2"), []string{"-batch", "-nx"}
	define := func(macro, value string) {
		args = append(args, "-ex", fmt.Sprintf(`printf "-D%s=%%ld\n", (long)%s`, macro, value))
	}
	for _, macro := range slices.Sorted(maps.Keys(members)) {
		if structure, member, ok := strings.Cut(members[macro], "."); ok {
			define(macro, "&((struct "+structure+" *)0)->"+member)
		} else {
			define(macro, "sizeof(struct "+structure+")")
		}
	}
	for _, function := range []string{"RasCommInit", "RasAddRanks", "RasCommFini"} {
		define(function, "&nccl"+function)
	}
	macros := regexp.MustCompile(`-D\w+=\d+`).FindAllString(mpitest.Run(t, exec.Command("gdb", append(args, library)...)).Stdout, -1)
	simulators[in] = mpi(t).Compile(t, "nccl/simulated.c", append(macros, `-DLIBRARY="`+library+`"`, "-shared", "-fPIC", "-Wl,--as-needed,-soname,libcuda.so.1")...)
	return simulators[in]
}

func mpi(t *testing.T) mpitest.Config { return mpitest.Configs(t, mpitest.OpenMPI, "ob1")[0] }

// settings returns those that give a job the simulated GPU, and a RAS service at an address of its own.
func (in installation) settings(t *testing.T) (settings []string, library, ras string) {
	folder := t.TempDir()
	library = filepath.Join(folder, "libcuda.so.1")
	mpitest.Must(t, exec.Command("cp", in.simulator(t), library).Run())
	for _, needed := range []string{"libstdc++.so.6", "libgcc_s.so.1"} { // MPI would load the system's, which may be too old
		mpitest.Must(t, os.Symlink(in.file(t, "lib/"+needed), filepath.Join(folder, needed)))
	}
	ras = "127.0.0.1:" + mpitest.SparePort(t)
	return []string{"LD_LIBRARY_PATH=" + folder, "NCCL_RAS_ADDR=" + ras}, library, ras
}

// program builds a program of testprogs/nccl.
func (in installation) program(t *testing.T, name string) string {
	return mpi(t).Compile(t, name, "-Wl,--as-needed", in.simulator(t))
}
