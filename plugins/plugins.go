// Package plugins picks the readers for a rank's communication libraries and their engines.
package plugins

import (
	"io"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/arguments"
	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/plugins/internal/ch4"
	"github.com/pdbg/pdbg/plugins/internal/cm"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/groups"
	"github.com/pdbg/pdbg/plugins/internal/nccl"
	"github.com/pdbg/pdbg/plugins/internal/ob1"
	"github.com/pdbg/pdbg/plugins/internal/openmpi"
	"github.com/pdbg/pdbg/plugins/internal/pmlucx"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/plugins/internal/torch"
	"github.com/pdbg/pdbg/plugins/internal/trace"
	"github.com/pdbg/pdbg/snapshot"
)

// plugin reads one communication library.
type plugin struct {
	library *commlib.Library
	// bind returns nil if the process has not loaded the library.
	bind func(*msgq.Process) msgq.Reader
	// world, if set, is as World.
	world func(*msgq.Process, []msgq.Thread) *snapshot.World
}

// all are the plug-ins. MPI's is first, and binds to any process.
var all = []plugin{
	{library: commlib.MPI, bind: bindMPI},
	{library: commlib.PyTorch, bind: torch.Bind, world: torch.World},
	{library: commlib.NCCL, bind: nccl.Bind, world: nccl.World},
}

var openMPIEngines = openmpi.Engines{
	"cm":  cm.Open,
	"ob1": ob1.Open,
	"ucx": pmlucx.Open,
}

// family is a kind of MPI library, known by a symbol that it defines.
type family struct {
	marker  string
	bind    func(p *msgq.Process, library msgq.Module) msgq.Reader
	dialect func(p *msgq.Process, library msgq.Module) *arguments.Dialect
}

func (f family) bindWithArguments(p *msgq.Process, library msgq.Module) msgq.Reader {
	return arguments.AddTo(f.bind(p, library), f.dialect(p, library))
}

var families = []family{
	{openmpi.Marker, func(p *msgq.Process, m msgq.Module) msgq.Reader { return openmpi.Bind(p, m, openMPIEngines) }, openmpi.Dialect},
	{ch4.Marker, ch4.Bind, ch4.Dialect},
	{ch4.StaticMarker, ch4.Bind, ch4.Dialect},
	{ch4.StandardMarker, ch4.Bind, ch4.Dialect},
}

// Bind does all the preparation that needs no stop, and returns the reader
// for the process. If the queues cannot be read, the reader says why. It is
// safe for concurrent use. A process that has since loaded libraries or
// finished MPI_Init must be bound again.
func Bind(p *msgq.Process) msgq.Reader {
	var bound readers
	for _, plugin := range all {
		if reader := plugin.bind(p); reader != nil {
			bound = append(bound, boundLibrary{plugin.library, reader})
		}
	}
	return bound
}

func bindMPI(p *msgq.Process) msgq.Reader { return trace.WithFallback(p, bindEngine(p)) }

func bindEngine(p *msgq.Process) msgq.Reader {
	if mpis := MPIs(p.Modules); len(mpis) > 1 {
		return bindOneOf(p, mpis)
	}
	// Trying the likely names first saves reading the others' symbols.
	for _, scope := range []procmem.Scope{procmem.Named(p, "libmpi"), p.Modules} {
		for _, family := range families {
			if library := scope.Definer(family.marker); library != nil {
				return family.bindWithArguments(p, library)
			}
		}
	}
	return unread("the process has loaded no MPI library that pdbg knows, or it is linked statically and stripped; use Open MPI or an MPICH, and keep a static executable's symbols")
}

// Join completes a job's queues once all its ranks have been read: some
// libraries keep a send's envelope only at the receiver.
func Join(job *snapshot.Job) {
	collect.Join(job)
	calibration.ClearCalibratedGaps(job)
	trace.Join(job)
	groups.Join(job)
}

// World returns the rank and size that an embedded library has given a process, or nil. It starts
// from some of the threads that the library has started. The process need not be stopped.
func World(p *msgq.Process, threads []msgq.Thread) *snapshot.World {
	for _, plugin := range all {
		if plugin.world == nil {
			continue
		}
		if world := plugin.world(p, threads); world != nil {
			return world
		}
	}
	return nil
}

// unread is the reader of a library that no plug-in knows.
type unread string

func (u unread) Read(io.ReaderAt, []msgq.Thread) msgq.State {
	var s msgq.State
	s.Queues.SetGaps(snapshot.Gap{Code: snapshot.GapUnsupported, Note: string(u)})
	return s
}

func (unread) Progress(io.ReaderAt) string { return "" }
