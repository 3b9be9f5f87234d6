package checked

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
)

// layer builds a shared library, and returns it with the flags that link a program to it.
func layer(t *testing.T, c mpitest.Config, source, level string) (path string, link []string) {
	path = c.Compile(t, source, level, "-shared", "-fPIC")
	return path, []string{"-Wl,--no-as-needed", path}
}

// The profiler mpiP has such a name.
func TestLayerWithANameLikeMPIs(t *testing.T) {
	c, dir := openMPIs(t)[0], t.TempDir()
	library, program := filepath.Join(dir, "libmpiP.so"), filepath.Join(dir, "reduce")
	for _, args := range [][]string{
		{"-shared", "-fPIC", mpitest.Source("checked/layer.c"), "-o", library},
		{mpitest.Source(reduceSource), "-L" + dir, "-Wl,-rpath," + dir + ":" + c.Prefix + "/lib", "-lmpiP", "-o", program},
	} {
		cmd := exec.Command(c.Tool("mpicc"), args...)
		cmd.Env = append(c.Env(), "OMPI_CC=gcc")
		if r := mpitest.Run(t, cmd); r.Code != 0 {
			t.Fatal(r.Stderr)
		}
	}
	o := run(t, c, []string{"--trace"}, nil, c.Command(2, program))
	o.wantPrinted(t, "layer: 1 reductions", 2)
	o.wantSuccess(t)
}

func TestLayersSeeTheProgramsCalls(t *testing.T) {
	mpitest.EachOf(t, 1, configs(t), func(t *testing.T, c mpitest.Config) {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run("linked"+level, func(t *testing.T) {
				_, link := layer(t, c, "checked/layer.c", level)
				o := check(t, c, c.Command(2, c.Compile(t, reduceSource, link...), "fault"))
				o.wantPrinted(t, "layer: 1 reductions", 2)
				o.wantFault(t, reduceSource)
			})
		}
		t.Run("preloaded", func(t *testing.T) {
			path, _ := layer(t, c, "checked/layer.c", "-O2")
			o := check(t, c, c.Command(2, "env", "LD_PRELOAD="+path, c.Compile(t, reduceSource), "fault"))
			o.wantPrinted(t, "layer: 1 reductions", 2)
			o.wantFault(t, reduceSource)
		})
	})
}

func TestLayersSeeFortransCalls(t *testing.T) {
	mpitest.OnlyInFull(t)
	const source = "checked/reduce.f90"
	// The modules of other builds are for other versions of gfortran.
	mpitest.Each(t, slices.DeleteFunc(configs(t), func(c mpitest.Config) bool { return c.Prefix != "" }), func(t *testing.T, c mpitest.Config) {
		_, link := layer(t, c, "checked/layer.c", "-O2")
		o := check(t, c, c.Command(2, c.Compile(t, source, link...)))
		o.wantPrinted(t, "layer: Fortran barrier 1", 2)
		if c.Family == mpitest.MPICH { // its bindings call the MPI_ names
			o.wantPrinted(t, "layer: 1 reductions", 2)
		}
		o.wantFault(t, source)
	})
}

func TestLayerThatGoesPastTheTrace(t *testing.T) {
	mpitest.OnlyInFull(t)
	mpitest.Each(t, configs(t), func(t *testing.T, c mpitest.Config) {
		path, link := layer(t, c, "checked/dlsym_layer.c", "-O1")
		layered, plain := c.Compile(t, reduceSource, link...), c.Compile(t, reduceSource)
		o := check(t, c, c.Command(1, layered, ":", "-n", "1", plain))
		o.wantPrinted(t, "layer: a reduction", 1)
		o.wantPrinted(t, "has 1", 2)
		o.wantUnchecked(t, "dlsym_layer finds MPI's functions with dlsym")

		// This is what the finding advises.
		o = check(t, c, c.Command(2, layered), "LD_PRELOAD="+path)
		o.wantPrinted(t, "layer: a reduction", 2)
		o.wantSuccess(t)
	})
}
