// Package mpitest builds the programs in testprogs/ and runs them as real MPI
// jobs, for tests and benchmarks.
package mpitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Family is an MPI implementation.
type Family string

// The implementations.
const (
	OpenMPI Family = "openmpi"
	MPICH   Family = "mpich"
)

// Build is one installed MPI.
type Build struct {
	// Name is "FAMILY-system", or the name of a folder under Cache()/mpi.
	Name   string
	Family Family
	// Prefix is empty for the system's MPI.
	Prefix string
}

// Config is a build with one of its engines selected.
type Config struct {
	Build
	// Engine is a key of engineEnv, and perhaps "+" and a key of variantEnv.
	Engine string
}

// engineEnv selects each engine.
var engineEnv = map[Family]map[string][]string{
	OpenMPI: {
		"ob1": {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"},
		"ucx": {"OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any"},
		"cm":  {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_mtl_ofi_provider_include=tcp"},
		// With libfabric 1.17 the provider tcp comes only with rxm, and so cm is the same.
		"cm-rxm": {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm"},
		// Slingshot's provider runs over the stand-in of testprogs/cxi.
		"cm-cxi": {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_mtl_ofi_provider_include=cxi"},
		// pdbg does not read the provider rxd.
		"cm-rxd": {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_mtl_ofi_provider_include=udp;ofi_rxd"},
	},
	MPICH: {
		"shm":         nil,
		"ucx":         {"MPIR_CVAR_CH4_NETMOD=ucx", "MPIR_CVAR_NOLOCAL=1"},
		"ofi":         {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=tcp"},
		"ofi-sockets": {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=sockets"},
		"ofi-rxm":     {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=tcp;ofi_rxm"},
		"ofi-rxd":     {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=udp;ofi_rxd"},
		"ofi-cxi":     {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=cxi"},
		// Intel's psm3 is built for libfabric 2.1.
		"ofi-psm3": {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=psm3", "MPIR_CVAR_CH4_OFI_MAJOR_VERSION=2", "MPIR_CVAR_CH4_OFI_MINOR_VERSION=1"},
		// smr is libfabric's provider shm, and shm is MPICH's own shared memory beside libfabric.
		"ofi-smr": {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NOLOCAL=1", "FI_PROVIDER=shm"},
		"ofi-shm": {"MPIR_CVAR_CH4_NETMOD=ofi"},
		// As on two nodes: half of the peers are reached through shared memory.
		"ofi-mixed": {"MPIR_CVAR_CH4_NETMOD=ofi", "MPIR_CVAR_NUM_CLIQUES=2", "FI_PROVIDER=tcp"},
	},
}

// intelEnv selects the engines of Intel MPI, which has settings of its own.
var intelEnv = map[string][]string{
	"shm": {"I_MPI_FABRICS=shm"},
	"ofi": {"I_MPI_FABRICS=ofi"},
}

// variantEnv selects a way of running that sends traffic past an engine's usual counters.
var variantEnv = map[string][]string{
	"ucc":    {"OMPI_MCA_coll_ucc_enable=1", "OMPI_MCA_coll_ucc_priority=100"},
	"collsm": {"OMPI_MCA_coll_sm_priority=99"},
	"vcis":   {"MPIR_CVAR_CH4_NUM_VCIS=4"},
}

// mainBuilds are the ones that CI installs.
var mainBuilds = []string{"openmpi-system", "openmpi-5", "mpich-system", "mpich-5"}

// Cache is the folder that holds the MPI builds from conda-forge and the
// compiled test programs.
func Cache() string {
	if dir := os.Getenv("PDBG_TEST_CACHE"); dir != "" {
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "pdbg-test")
}

// NewBuild describes the build with the given name, installed or not.
func NewBuild(name string) Build {
	family, variant, _ := strings.Cut(name, "-")
	b := Build{Name: name, Family: Family(family)}
	if family == "mvapich" || family == "impi" {
		b.Family = MPICH
	}
	if variant != "system" {
		b.Prefix = filepath.Join(Cache(), "mpi", name)
	}
	return b
}

// IsIntel reports whether the build is Intel MPI.
func (b Build) IsIntel() bool { return strings.HasPrefix(b.Name, "impi-") }

// Tool returns the path of one of the build's programs, such as mpicc.
func (b Build) Tool(name string) string {
	if b.Prefix != "" {
		return filepath.Join(b.Prefix, "bin", name)
	}
	return name + "." + string(b.Family) // Debian's names
}

// Installed reports whether the build can compile and launch.
func (b Build) Installed() bool {
	_, noCompiler := exec.LookPath(b.Tool("mpicc"))
	_, noLauncher := exec.LookPath(b.Tool("mpiexec"))
	return noCompiler == nil && noLauncher == nil
}

// Need is the package's Need, for the build.
func (b Build) Need(t testing.TB) {
	t.Helper()
	Need(t, b.Installed(), "the MPI build "+b.Name)
}

// picked returns the builds that PDBG_TEST_MPI names, or nil if it is not set.
func picked() []string {
	if list := os.Getenv("PDBG_TEST_MPI"); list != "" {
		return strings.Split(list, ",")
	}
	return nil
}

// LeftOut reports whether PDBG_TEST_MPI names only other builds.
func (b Build) LeftOut() bool {
	list := picked()
	return list != nil && !slices.Contains(list, b.Name)
}

// Builds returns the family's builds to test on. PDBG_TEST_MPI names them,
// with commas between, and each must then be there; without it they are the
// main builds that are installed. Where there is none the test is skipped,
// except in CI and for Open MPI by default, where it fails.
func Builds(t testing.TB, family Family) []Build {
	t.Helper()
	names, required := mainBuilds, InCI()
	list := picked()
	if list != nil {
		names, required = list, true
	}
	var builds []Build
	for _, name := range names {
		switch b := NewBuild(name); {
		case b.Family != family:
		case b.Installed():
			builds = append(builds, b)
		case required:
			t.Fatalf("MPI build %s is not installed (no %s); .ci/run shows how to install it", name, b.Tool("mpicc"))
		}
	}
	if len(builds) == 0 {
		if InCI() || (family == OpenMPI && list == nil) {
			t.Fatalf("no %s is installed; run `make test`, which installs one", family)
		}
		t.Skipf("no %s among the builds to test", family)
	}
	return builds
}

// Has reports whether Builds would not skip a test.
func Has(family Family) bool {
	if list := picked(); list != nil {
		return slices.ContainsFunc(list, func(name string) bool { return NewBuild(name).Family == family })
	}
	return family == OpenMPI || InCI() || slices.ContainsFunc(mainBuilds, func(name string) bool {
		b := NewBuild(name)
		return b.Family == family && b.Installed()
	})
}

// Configs returns each build of the family with each of the engines.
func Configs(t testing.TB, family Family, engines ...string) []Config {
	t.Helper()
	var configs []Config
	for _, b := range Builds(t, family) {
		for _, engine := range engines {
			configs = append(configs, Config{b, engine})
		}
	}
	return configs
}

// OpenMPI5 returns a configuration whose launcher takes PMIx tools.
func OpenMPI5(t testing.TB) Config {
	t.Helper()
	c := Config{NewBuild("openmpi-5"), "ob1"}
	c.Need(t)
	return c
}

// EachPRRTE runs test on OpenMPI5 and on an early Open MPI 5, whose launcher
// treats tools in another way.
func EachPRRTE(t *testing.T, test func(*testing.T, Config)) {
	t.Helper()
	Each(t, []Config{OpenMPI5(t), {NewBuild("openmpi-5.0.3"), "ob1"}}, func(t *testing.T, c Config) {
		c.Need(t)
		test(t, c)
	})
}

// Each runs test as a subtest on each configuration.
func Each(t *testing.T, configs []Config, test func(*testing.T, Config)) {
	t.Helper()
	for _, c := range configs {
		t.Run(c.String(), func(t *testing.T) { test(t, c) })
	}
}

func (c Config) String() string { return c.Name + "_" + c.Engine }

// Env returns the environment in which to launch a job.
func (c Config) Env() []string {
	engine, variant, _ := strings.Cut(c.Engine, "+")
	env := slices.Concat(os.Environ(), engineEnv[c.Family][engine], variantEnv[variant], c.borrowedEnv())
	env = append(env, "OMPI_CC=gcc", "MPICH_CC=gcc") // for the tracing library, as conda-forge's compilers are not installed
	if c.IsIntel() {                                 // as its package's activation script does
		env = append(env, "I_MPI_ROOT="+c.Prefix, "FI_PROVIDER_PATH="+filepath.Join(c.Prefix, "lib"))
		env = append(env, intelEnv[engine]...)
	}
	if c.Family == OpenMPI {
		env = append(env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	}
	return env
}

// Launcher returns the words that start a job, up to the number of ranks.
func (c Config) Launcher() []string {
	if c.Family != OpenMPI {
		return []string{c.Tool("mpiexec")}
	}
	words := []string{c.Tool("mpirun"), "--oversubscribe", "--bind-to", "none"}
	if strings.HasPrefix(c.Name, "openmpi-3") { // it ignores OMPI_ALLOW_RUN_AS_ROOT
		words = append(words, "--allow-run-as-root")
	}
	return words
}
