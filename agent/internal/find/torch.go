package find

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// torchAgent is the name that torchrun gives itself.
const torchAgent = "pt_elastic"

// groupThreads are the names of a process group's threads, on gloo and on NCCL.
var groupThreads = []string{"pt_gloo_runloop", "pt_nccl_watchdg"}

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

// told remembers the identity of each process whose own library has told it. That outlasts its parent.
var told sync.Map

func (p *process) lifetime() procfs.Lifetime { return procfs.Lifetime{PID: p.pid, Started: p.Started} }

func (p *process) isPython() bool {
	return p.env != "" && (strings.HasPrefix(p.Name, "python") || strings.HasPrefix(p.Name, "pt_"))
}

// identifyTorch corrects what the environment says of PyTorch's processes. torchrun and its like are no
// ranks, whatever started them. The children of mp.spawn are, though only PyTorch itself knows it.
func (m *machine) identifyTorch() {
	var found []*process
	for _, p := range m.all {
		switch {
		case p.Name == torchAgent:
			p.identity = identity{}
		case p.identity.renumbered:
		case p.identity.known && p.renumberByEnvironment():
		case p.isPython() && m.renumberByWorld(p):
			found = append(found, p)
		}
	}
	for _, p := range found {
		p.numberRelatives()
	}
}

// renumberByEnvironment lets RANK win over a scheduler's number, where a launcher such as DeepSpeed's has
// given it to its workers. A script that passes its own task's number on is no such launcher.
func (p *process) renumberByEnvironment() bool {
	if p.env.Get("RANK") == "" || p.parent == nil || (p.parent.env.Get("RANK") == p.env.Get("RANK") && !p.parent.identity.renumbered) {
		return false
	}
	id, inherited := identifyBy(conventions[len(conventions)-1:], p.env), p.identity
	if !id.known || identify(p.parent.env) != inherited || ((id.size == inherited.size || inherited.size == 0) && p.parent.exe() != p.exe()) {
		return false
	}
	for _, above := range p.parent.lineage() {
		if above.identity == inherited {
			above.identity = identity{}
		}
	}
	p.identity = id
	return true
}

// renumberByWorld gives a process the rank that PyTorch has for it, unless its launcher has numbered it.
func (m *machine) renumberByWorld(p *process) bool {
	first := p
	for first.parent != nil && first.parent.exe() == p.exe() {
		first = first.parent
	}
	if known, ok := told.Load(p.lifetime()); ok {
		p.identity = known.(identity)
	} else if p.identity.known && first == p && len(p.children) == 0 {
		return false
	} else if w := p.torchWorld(first != p || len(p.children) > 0); w == nil || (p.identity.known && w.Size == p.identity.size) {
		return false
	} else {
		p.identity = identity{known: true, renumbered: true, rank: w.Rank, size: w.Size, job: fmt.Sprintf("spawn-%s-%d", m.host, first.pid)}
		// A job on several nodes needs a name that all of them give it.
		sharesPort := first != p && p.env.Get("MASTER_PORT") != "" && p.placeBesideParent() == 0
		if slurmStep(p.env) != "" || sharesPort {
			p.identity.job = torchJob(p.env)
		}
		if sharesPort {
			p.identity.meeting = torchMeeting(p.env)
		}
		told.Store(p.lifetime(), p.identity)
	}
	if !first.identity.renumbered {
		first.identity = identity{}
	}
	return true
}

// placeBesideParent returns the LOCAL_RANK of a process whose parent is the first rank of the node, as
// with Lightning; or 0.
func (p *process) placeBesideParent() int {
	local, _ := strconv.Atoi(p.env.Get("LOCAL_RANK"))
	isFirst := func(q *process) bool { return q.env.Get("LOCAL_RANK") == "0" && slices.Equal(q.args(), p.args()) } // a rank's helpers have its number too
	if local <= 0 || p.env.Get("RANK") != "" || p.parent == nil || p.parent.env.Get("LOCAL_RANK") != "" || p.parent.exe() != p.exe() ||
		slices.ContainsFunc(p.parent.children, isFirst) {
		return 0
	}
	return local
}

func (p *process) isSpawned() bool { return slices.Contains(p.args(), "--multiprocessing-fork") }

// numberRelatives numbers the processes that were started along with a rank, and have not come to their rendezvous.
func (p *process) numberRelatives() {
	number := func(q *process, rank int) {
		if rank >= 0 && rank < p.identity.size {
			q.identity = p.identity
			q.identity.rank = rank
		}
	}
	for _, child := range p.children {
		if place := child.placeBesideParent(); place > 0 && !child.identity.renumbered {
			number(child, p.identity.rank+place)
		}
	}
	if place := p.placeBesideParent(); place > 0 && !p.parent.identity.renumbered {
		number(p.parent, p.identity.rank-place)
	}
	if p.parent == nil || (!p.Forked && !p.isSpawned()) {
		return
	}
	// mp.spawn starts its ranks in their order. It may also be that several have claimed one number.
	siblings := slices.DeleteFunc(slices.Clone(p.parent.children), func(q *process) bool { return q.Forked != p.Forked || q.isSpawned() != p.isSpawned() })
	if len(siblings) > p.identity.size {
		return
	}
	claims := func(rank int) func(*process) bool {
		return func(q *process) bool { return q.identity.renumbered && q.identity.rank == rank }
	}
	offset := p.identity.rank - slices.Index(siblings, p)
	for i, q := range siblings {
		if (!q.identity.renumbered || slices.ContainsFunc(siblings[:i], claims(q.identity.rank))) && !slices.ContainsFunc(siblings, claims(offset+i)) {
			number(q, offset+i)
		}
	}
	// Ranks that disagree about the size of their world, or about where to meet, are one job all the same.
	for _, q := range siblings {
		if q.identity.renumbered && q.identity.rank < p.identity.size {
			number(q, q.identity.rank)
		}
	}
}

// torchWorld returns what a process's default group says of it, or nil. If it has relatives that
// may be ranks, what it has told a rendezvous that is under way will do.
func (p *process) torchWorld(hasRelatives bool) *snapshot.World {
	var threads, named []int
	if p.Threads >= 3 { // a rank has its own thread, and two for its group
		threads, _ = procfs.IDs(procfs.Path(p.pid, "task"))
		named = slices.DeleteFunc(slices.Clone(threads), func(id int) bool {
			stat, _ := procfs.ReadStat(procfs.ThreadPath(p.pid, id, "stat"))
			return !slices.Contains(groupThreads, stat.Name)
		})
	}
	if len(named) > 0 {
		return readers.World(p.pid, named, workerStack)
	}
	if !hasRelatives || !p.loads(commlib.PyTorch.FilePrefix) {
		return nil
	}
	if w := readers.AtRendezvous(p.pid); w != nil || len(threads) == 0 {
		return w
	}
	// Some builds name no thread. Searching all their stacks is slow, but an idle worker shows its group by what it sleeps on.
	switch {
	case p.placeBesideParent() > 0:
		return readers.World(p.pid, threads, workerStack)
	case p.isSpawned():
		return readers.World(p.pid, threads, 0)
	}
	return nil
}
