package explain

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file words what the nodes do to slow a job down.

// Hindrances has one warning for each reason, with a row for each node, or part of one.
func (x *Explainer) Hindrances(all []snapshot.Hindrance) (warnings []snapshot.Finding) {
	for len(all) > 0 {
		reason := all[0].Reason
		isSame := func(h snapshot.Hindrance) bool { return h.Reason == reason }
		var rows []snapshot.Evidence
		for _, h := range all {
			if isSame(h) {
				rows = append(rows, snapshot.Evidence{Ranks: h.Ranks, Text: wording.Around("on ", h.Host, ": ") + hindered(h)})
			}
		}
		slices.SortStableFunc(rows, func(a, b snapshot.Evidence) int { return a.Ranks.Min() - b.Ranks.Min() })
		if ranks := wording.RanksOf(rows).Intersect(x.World()); !ranks.IsZero() {
			if f := x.hindrance(reason, ranks); f.Kind != "" {
				f.Reason, f.Evidence = reason, bounded(rows, false)
				warnings = append(warnings, f)
			}
		}
		all = slices.DeleteFunc(slices.Clone(all), isSame)
	}
	return warnings
}

// hindrance has no kind if the reason is one of a later release.
func (x *Explainer) hindrance(reason snapshot.Reason, ranks snapshot.RankSet) (f snapshot.Finding) {
	say := func(kind snapshot.Kind, one, many, advice string) {
		f = x.finding(kind, ranks)
		f.Summary, f.Advice = wording.Subject(ranks, one, many)+".", advice
	}
	settings := commlib.TransportSettings(x.Class(ranks.Min()).Queues.Engine)
	switch reason {
	case snapshot.ReasonSharedCores:
		say(snapshot.Placement, "is bound to fewer cores than it has threads", "are bound to the same cores",
			"Give each thread a core: see the launcher's binding, such as mpirun's --bind-to and --map-by, or srun's --cpus-per-task and --cpu-bind.")
	case snapshot.ReasonTooManyThreads:
		say(snapshot.Placement, "runs more threads than there are cores", "run more threads than there are cores",
			"Set OMP_NUM_THREADS, and the like for BLAS, so that the ranks of a node times their threads is at most its cores.")
	case snapshot.ReasonTooManyRanks:
		say(snapshot.Placement, "outnumbers the cores", "outnumber the cores", "Start fewer ranks on each node.")
	case snapshot.ReasonThrottled:
		say(snapshot.Placement, "is throttled by its cgroup", "are throttled by their cgroup",
			"Raise the limit on processor time, such as Docker's --cpus or a pod's CPU limit, or start fewer ranks and threads.")
	case snapshot.ReasonOtherProcess:
		say(snapshot.Placement, "has to share its cores with something outside the job", "have to share their cores with something outside the job",
			"Move or end that, or ask for whole nodes, as with Slurm's --exclusive.")
	case snapshot.ReasonSwapping:
		say(snapshot.MemoryPressure, "is being swapped", "are being swapped", "Ask for more memory, or put fewer ranks on each node.")
	case snapshot.ReasonMemoryGrowth:
		say(snapshot.MemoryPressure, "takes ever more memory", "take ever more memory", "Unless the program is still building its data, look for memory that is taken in a loop and not freed.")
	case snapshot.ReasonTCPOnNode:
		say(snapshot.SlowNetwork, "sends to other ranks of its node over TCP, not through shared memory", "send to other ranks of their node over TCP, not through shared memory",
			"Check "+settings+".")
	case snapshot.ReasonIdleCard:
		say(snapshot.SlowNetwork, "sends to other nodes over TCP, and does not use the faster network", "send to other nodes over TCP, and do not use the faster network",
			"Check "+settings+", that the library was built for this network, and in a container that /dev/infiniband is there.")
	}
	return f
}

// hindered gives the figures of a hindrance.
func hindered(h snapshot.Hindrance) string {
	cores := wording.Agree(h.Cores, "core ", "cores ") + wording.Set(h.Cores)
	switch h.Reason {
	case snapshot.ReasonThrottled:
		return fmt.Sprintf("the limit of %s cores was reached %d%% of the time", strconv.FormatFloat(float64(h.Millicores)/1000, 'f', -1, 64), h.Percent)
	case snapshot.ReasonOtherProcess:
		if h.PID == 0 {
			return fmt.Sprintf("%d%% of the time goes in waiting for %s; pdbg sees no other busy process there now", h.Percent, cores)
		}
		return fmt.Sprintf("%d%% of the time goes in waiting for %s, where %s (pid %d) runs", h.Percent, cores, h.Name, h.PID)
	case snapshot.ReasonSwapping:
		return wording.Memory(h.Bytes) + " in swap"
	case snapshot.ReasonMemoryGrowth:
		whose := map[bool]string{true: "under the cgroup's limit", false: "on the node"}[h.InCgroup]
		left := time.Duration(min(h.Room/max(h.Bytes, 1), 1<<30)) * time.Second
		return fmt.Sprintf("%s more each second; the %s left %s would last %s", wording.Memory(h.Bytes), wording.Memory(h.Room), whose, wording.Duration(left))
	case snapshot.ReasonTCPOnNode:
		return wording.Memory(h.Bytes) + " so far"
	case snapshot.ReasonIdleCard:
		return wording.Memory(h.Bytes) + " so far, while " + h.Name + " is up"
	}
	text := fmt.Sprintf("%d busy threads on %s wait for a core %d%% of the time", h.Threads, cores, h.Percent)
	if !h.OtherCores.IsZero() {
		text += "; the job does not use " + wording.Agree(h.OtherCores, "core ", "cores ") + wording.Set(h.OtherCores)
	}
	return text
}

// MemoryOutliers warns of the ranks that hold far more than most.
func (x *Explainer) MemoryOutliers() []snapshot.Finding {
	ranks, most, usual := facts.MemoryOutliers(x.Snapshot)
	if ranks.IsZero() {
		return nil
	}
	f := x.finding(snapshot.MemoryPressure, ranks)
	f.Reason = snapshot.ReasonMemoryOutlier
	f.Summary = fmt.Sprintf("%s %s of memory, where the others hold about %s.", wording.Subject(ranks, "holds", "hold up to"), wording.Memory(most), wording.Memory(usual))
	return []snapshot.Finding{f}
}
