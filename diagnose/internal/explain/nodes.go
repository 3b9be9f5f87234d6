package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// This file has what is said of the nodes that culprits run on.

// twoEnded are the kinds whose ranks are the ends of a message. Neighbours often share a node, and that says nothing.
var twoEnded = []snapshot.Kind{snapshot.TagMismatch, snapshot.CommMismatch, snapshot.SourceMismatch, snapshot.Cycle}

// withOddNodes leads a finding with the one or two nodes whose ranks are just its culprits. A node's
// only rank is no sign of the node, unless it cannot run or be read.
func (x *Explainer) withOddNodes(f snapshot.Finding, culprits snapshot.RankSet) snapshot.Finding {
	if slices.Contains(twoEnded, f.Kind) {
		return f
	}
	hosts := x.OddNodes(culprits)
	if hosts == nil || (culprits.Len() == len(hosts) && f.Kind != snapshot.UnseenPeer && !culprits.Minus(x.Halted()).IsZero()) {
		return f
	}
	nodes, them := "node "+hosts[0], "it"
	if len(hosts) > 1 {
		nodes, them = "nodes "+strings.Join(hosts, " and "), "them"
	}
	f.Hosts = hosts
	f.Summary = fmt.Sprintf("The trouble is with every rank of %s, and with no other. %s", nodes, f.Summary)
	f.Advice = strings.TrimSpace(fmt.Sprintf("%s Unless the program gives these ranks a part of their own, suspect the %s: leave %s out of the next run, as with Slurm's --exclude=%s.",
		f.Advice, strings.Fields(nodes)[0], them, strings.Join(hosts, ",")))
	return f
}

// failedAlike returns the rank that has crashed, and those that had the same signal by then.
func (x *Explainer) failedAlike(fail *snapshot.Failure) snapshot.RankSet {
	if fail.Kind != snapshot.Crash {
		return x.Only(fail.Rank)
	}
	return x.Only(fail.Rank).Union(x.Where(func(r *proof.Class) bool { return r.InHandler || (r.Exit != nil && r.Exit.Signal == fail.Signal) }))
}

// haltedProcess names the first of some ranks that cannot run, in a sentence after a space.
func (x *Explainer) haltedProcess(ranks snapshot.RankSet) string {
	const mostHosts = 3
	r, who := x.Rank(ranks.Min()), "It"
	if ranks.Len() > 1 {
		who = fmt.Sprint("Rank ", ranks.Min())
	}
	text := fmt.Sprintf(" %s is pid %d%s", who, r.PID, wording.Around(" on ", r.Host, ""))
	if r.State == snapshot.StateIO {
		text += ", in uninterruptible I/O"
	}
	if hosts := x.HostsOf(ranks); len(hosts) > 1 {
		text += "; others are on " + wording.List(hosts[1:], mostHosts)
	}
	return text + "."
}
