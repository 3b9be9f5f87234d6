package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/waitgraph"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// outcome is the conclusion about one job.
type outcome struct {
	job      *snapshot.Job
	verdict  snapshot.Verdict
	findings []snapshot.Finding
	doubts   []string
}

// cause is a finding with the nodes at its root.
type cause struct {
	snapshot.Finding
	roots []node
}

func (a *analysis) conclude() outcome {
	a.build()
	a.job.Waits = a.edges.waits()
	o := outcome{job: a.job.Job, verdict: snapshot.Running}
	if a.job.Failure != nil {
		o.verdict, o.findings = snapshot.Crashed, []snapshot.Finding{a.failure()}
		return o
	}
	if !slices.ContainsFunc(a.ranks, func(r rankState) bool { return r.State != snapshot.StateExited }) {
		o.verdict = snapshot.Finished
		return o
	}

	suspect := a.Stuck(func(n node) bool { return a.info[n].free })
	a.dropUnawaited(suspect)
	var causes []cause
	if a.before != nil {
		causes = a.causes(a.certainKnots(), true)
	}
	still := !slices.ContainsFunc(a.ranks, func(r rankState) bool { return r.moved })
	switch {
	case len(causes) > 0:
		o.verdict = snapshot.Deadlock
	case still && slices.ContainsFunc(a.ranks, func(r rankState) bool { return len(r.waits) > 0 || (r.Call != nil && r.State == snapshot.StateStopped) }):
		o.verdict = snapshot.Stalled
	default:
		return o
	}
	explained := make([]bool, len(a.info))
	o.findings = a.withWaiters(causes, suspect, explained)
	if !still {
		return o
	}
	unproven := slices.DeleteFunc(a.Knots(suspect), func(knot []node) bool {
		return slices.ContainsFunc(knot, func(n node) bool { return explained[n] })
	})
	o.findings = append(o.findings, a.withWaiters(a.causes(unproven, false), suspect, explained)...)
	o.findings = append(o.findings, a.withWaiters(a.stragglers(suspect, explained), nil, explained)...)
	o.doubts = a.doubts(suspect, o.findings)
	return o
}

// certainKnots returns the knots that are left once all that is in doubt has let go.
func (a *analysis) certainKnots() [][]node {
	stuck := a.Stuck(func(n node) bool { return a.info[n].free || a.info[n].doubt != "" })
	a.dropUnawaited(stuck)
	return a.Knots(stuck)
}

// dropUnawaited unmarks the nodes that no marked rank waits on: a rank that
// has finished is no trouble unless another needs it.
func (a *analysis) dropUnawaited(marked []bool) {
	awaited, queue := make([]bool, len(marked)), make([]node, 0, len(marked))
	reach := func(n node) {
		if marked[n] && !awaited[n] {
			awaited[n], queue = true, append(queue, n)
		}
	}
	for rank := range a.ranks {
		if a.info[rank].meaning == aRank {
			reach(node(rank))
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, n := range a.Awaited(queue[i]) {
			reach(n)
		}
	}
	copy(marked, awaited)
}

// withWaiters sorts causes and gives each the ranks that wait on it, among
// the nodes marked in within if that is not nil. A rank is given to one only.
func (a *analysis) withWaiters(causes []cause, within, explained []bool) []snapshot.Finding {
	slices.SortStableFunc(causes, func(c, d cause) int {
		return cmp.Or(cmp.Compare(slices.Index(precedence, c.Kind), slices.Index(precedence, d.Kind)), slices.Compare(c.Ranks, d.Ranks))
	})
	var findings []snapshot.Finding
	for _, c := range causes {
		var waiters []int
		queue := slices.Clone(c.roots)
		for _, n := range queue {
			explained[n] = true
		}
		for i := 0; i < len(queue); i++ {
			if info := a.info[queue[i]]; info.meaning == aRank {
				waiters = append(waiters, info.rank)
			}
			for _, n := range a.Waiters(queue[i]) {
				if !explained[n] && (within == nil || within[n]) {
					explained[n], queue = true, append(queue, n)
				}
			}
		}
		c.Waiting = snapshot.NewRankSet(waiters...).Minus(snapshot.NewRankSet(c.Ranks...))
		findings = append(findings, c.Finding)
	}
	return findings
}

// directWaiters returns the ranks that wait on the nodes with no rank in between.
func (a *analysis) directWaiters(nodes []node) snapshot.RankSet {
	var start []node
	for _, n := range nodes {
		start = append(start, a.Waiters(n)...)
	}
	var ranks []int
	waitgraph.Flood(start, a.Waiters, func(n node) bool {
		if a.info[n].meaning == aRank {
			ranks = append(ranks, a.info[n].rank)
		}
		return a.info[n].meaning == aLink
	})
	return snapshot.NewRankSet(ranks...)
}

// owners returns the ranks that the nodes belong to.
func (a *analysis) owners(nodes []node) snapshot.RankSet {
	ranks := make([]int, len(nodes))
	for i, n := range nodes {
		ranks[i] = a.info[n].rank
	}
	return snapshot.NewRankSet(ranks...)
}

// doubts says why the suspects are not proven to be stuck.
func (a *analysis) doubts(suspect []bool, findings []snapshot.Finding) []string {
	var doubts []string
	for _, f := range findings {
		switch ranks := snapshot.NewRankSet(f.Ranks...); f.Kind {
		case snapshot.Straggler:
			doubts = append(doubts, wording.Capital(wording.Ranks(ranks))+" may still go on and release the others.")
		case snapshot.UnseenPeer:
			doubts = append(doubts, "A process that pdbg did not see may release the others.")
		}
	}
	byReason := map[string][]node{}
	for n, info := range a.info {
		// A rank's own doubt says more than those of its parts, and
		// MPI_Finalize is never at the root of a proof.
		covered := info.meaning != aRank && info.meaning != anAbsence && info.rank != noRank && a.ranks[info.rank].doubt != ""
		bystander := a.shutDown != nil && node(n) == a.shutDown.node && slices.ContainsFunc(a.ranks, func(r rankState) bool { return r.role == waiting })
		if suspect[n] && info.doubt != "" && !covered && !bystander {
			byReason[info.doubt] = append(byReason[info.doubt], node(n))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		if ranks := a.owners(byReason[reason]); !ranks.IsZero() {
			reason = wording.Ranks(ranks) + ": " + reason
		}
		doubts = append(doubts, wording.Capital(reason)+".")
	}
	return doubts
}
