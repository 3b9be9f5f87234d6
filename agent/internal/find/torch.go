package find

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// The names that torchrun gives itself, and a process group its threads.
const (
	torchAgent  = "pt_elastic"
	groupThread = "pt_gloo_runloop"
)

// workerStack is how much of the stack of such a thread may be in use.
const workerStack = 16 << 10

// torchJob names a job after its Slurm step, or else after where its ranks meet.
func torchJob(env procfs.Environ) string {
	return cmp.Or(slurmStep(env), "torch:"+env.Get("MASTER_ADDR")+":"+env.Get("MASTER_PORT"))
}

// torchMeeting is where the ranks of one attempt at a job meet. PyTorch itself tells jobs apart by that.
func torchMeeting(env procfs.Environ) string {
	meeting := env.Get("MASTER_ADDR") + ":" + env.Get("MASTER_PORT")
	if attempt := env.Get("TORCHELASTIC_RESTART_COUNT"); attempt != "" && attempt != "0" {
		meeting += "#" + attempt
	}
	return meeting
}

// nameTorchJobs gives each of PyTorch's jobs an id that no other has: a restart, and one that
// shares its step of Slurm with another job, are named after their meeting.
func nameTorchJobs(groups []*group) {
	uses := map[string]int{}
	for _, g := range groups {
		uses[g.id]++
	}
	for _, g := range groups {
		if meeting := g.identity.meeting; meeting != "" && (uses[g.id] > 1 || strings.Contains(meeting, "#")) {
			g.id = "torch:" + meeting
		}
	}
}

// worlds remembers the *snapshot.World of each process that has shown one.
var worlds sync.Map

// identifyTorch corrects what the environment says of PyTorch's processes. torchrun is no
// rank, whatever started it. The children of mp.spawn are, though only their process
// groups know it.
func (m *machine) identifyTorch() {
	for _, p := range m.all {
		if p.Name == torchAgent {
			p.identity = identity{}
			continue
		}
		// A rank has its own thread, two for its group, and one for the network.
		if p.Threads < 4 || p.env == "" || p.identity.renumbered || !strings.HasPrefix(p.Name, "python") && !strings.HasPrefix(p.Name, "pt_") {
			continue
		}
		first := p
		for first.parent != nil && first.parent.exe() == p.exe() {
			first = first.parent
		}
		if p.identity.known && first == p {
			continue // its launcher has numbered it
		}
		if w := p.torchWorld(); w != nil && (!p.identity.known || w.Size != p.identity.size) {
			p.identity = identity{known: true, renumbered: true, rank: w.Rank, size: w.Size, job: fmt.Sprintf("spawn-%s-%d", m.host, first.pid)}
			if slurmStep(p.env) != "" || (first != p && p.env.Get("MASTER_PORT") != "" && first.torchWorld() == nil) {
				p.identity.job = torchJob(p.env)
				if p.env.Get("MASTER_PORT") != "" {
					p.identity.meeting = torchMeeting(p.env)
				}
			}
			if first != p && first.torchWorld() == nil {
				first.identity = identity{}
			}
		}
	}
}

// torchWorld returns what a process's default group says of it, or nil.
func (p *process) torchWorld() *snapshot.World {
	key := procfs.Lifetime{PID: p.pid, Started: p.Started}
	if known, ok := worlds.Load(key); ok {
		return known.(*snapshot.World)
	}
	threads, _ := procfs.IDs(procfs.Path(p.pid, "task"))
	named := slices.DeleteFunc(slices.Clone(threads), func(id int) bool {
		stat, _ := procfs.ReadStat(procfs.ThreadPath(p.pid, id, "stat"))
		return stat.Name != groupThread
	})
	var w *snapshot.World
	if len(named) > 0 {
		w = readers.World(p.pid, named, workerStack)
	} else if slices.Contains(p.args(), "--multiprocessing-fork") && p.loads("libtorch_cpu") {
		w = readers.World(p.pid, threads, 0) // 2.5 names no thread, and searching all their stacks would be slow
	}
	if w != nil {
		worlds.Store(key, w)
	}
	return w
}
