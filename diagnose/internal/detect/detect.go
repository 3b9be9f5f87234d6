// Package detect has one detector for each kind of mistake. A detector reports all that it
// sees, as hypotheses. It calls no other detector, does not rank, and makes no words.
package detect

import (
	"slices"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/snapshot"
)

// Hypothesis is a possible cause of a trouble.
type Hypothesis struct {
	Kind     snapshot.Kind
	Culprits snapshot.RankSet
	Basis    Basis
	// Benign is a way in which a correct part of a program shows the same, if there is one.
	Benign Reason
	// Explains are the knots of the trouble that it accounts for; nil stands for all.
	Explains [][]facts.Node
	// Detail has a type of its detector's own, for the explainer.
	Detail Detail
}

// Detail is what a detector has seen.
type Detail interface{ isDetail() }

// detail makes a type a Detail.
type detail struct{}

func (detail) isDetail() {}

// Basis is the evidence that a hypothesis rests on. A later one is stronger.
type Basis int

// The bases. Up to Waits they only describe the trouble.
const (
	GraphShape Basis = iota
	Waits
	Stacks
	Queues
	Objects
	Arguments
	Counts
)

// IsCertain reports whether the basis shows a mistake, and not just a sign of one.
func (b Basis) IsCertain() bool { return b >= Objects }

// Reason is a benign reading of what a detector has seen.
type Reason string

// The reasons.
const (
	// EarlyNeighbour is a message for a later receive. In a halo exchange, one neighbour's
	// message waits in the queue while the rank waits for another's.
	EarlyNeighbour Reason = "early neighbour"
	// LeftBehind is a rank that is elsewhere only because it waits for a message. The mistake may
	// be its sender's, and a master is always elsewhere than its workers.
	LeftBehind Reason = "left behind"
	// Heartbeat is a thread that sleeps in a loop, as a logger's or a progress bar's does.
	Heartbeat Reason = "heartbeat"
)

// Detector looks for one kind of mistake, in some sorts of trouble.
type Detector struct {
	Name  string
	Sorts []facts.Sort
	Find  func(*facts.Job, facts.Trouble) []Hypothesis
}

func in(sorts ...facts.Sort) []facts.Sort { return sorts }

// Detectors are all that there are. Their order means nothing.
var Detectors = []Detector{
	{"dispute", in(facts.Knotted, facts.Absent, facts.Transfers, facts.Failed), disputes},
	{"different launches", in(facts.Knotted, facts.Absent, facts.Transfers, facts.Busy), differentLaunches},
	{"out of step", in(facts.Knotted, facts.Absent, facts.Transfers, facts.Failed), outOfStep},
	{"truncation", in(facts.Failed), truncation},
	{"held lock", in(facts.Knotted), heldLock},
	{"open epoch", in(facts.Knotted, facts.Absent), openEpoch},
	{"unstarted request", in(facts.Knotted, facts.Absent), unstarted},
	{"near miss", in(facts.Knotted, facts.Absent), nearMisses},
	{"ahead", in(facts.Knotted), ahead},
	{"skipped", in(facts.Knotted, facts.Absent), skipped},
	{"divergence", in(facts.Knotted, facts.Absent, facts.Transfers), divergence},
	{"sleeping thread", in(facts.Knotted), sleepingThread},
	{"different collectives", in(facts.Knotted), differentCollectives},
	{"unanswered", in(facts.Knotted), unanswered},
	{"leftover", in(facts.Knotted), leftover},
	{"misdirected", in(facts.Knotted), misdirected},
	{"unfinished launch", in(facts.Transfers), unfinishedLaunch},
	{"rendezvous", in(facts.StartUp), rendezvous},
	{"lost packets", in(facts.Transfers), lostPackets},

	// Each of these always has a hypothesis, so that no trouble is left without one.
	{"cycle", in(facts.Knotted), cycle},
	{"missing", in(facts.Absent), missing},
	{"stalled transfer", in(facts.Transfers), stalledTransfer},
	{"start-up", in(facts.StartUp), startUp},
	{"straggler", in(facts.Busy), straggler},
	{"unseen", in(facts.Unseen), unseen},
	{"blocked", in(facts.Blocked), blocked},
	{"failure", in(facts.Failed), failure},
}

// All returns the hypotheses of all detectors about a trouble.
func All(j *facts.Job, t facts.Trouble) (all []Hypothesis) {
	for _, d := range Detectors {
		if slices.Contains(d.Sorts, t.Sort) {
			all = append(all, d.Find(j, t)...)
		}
	}
	return all
}

func one(kind snapshot.Kind, culprits snapshot.RankSet, basis Basis, d Detail) []Hypothesis {
	return []Hypothesis{{Kind: kind, Culprits: culprits, Basis: basis, Detail: d}}
}

// ofShape returns a hypothesis that says why a trouble has the shape that it has, and so keeps its kind and ranks.
func ofShape(j *facts.Job, t facts.Trouble, basis Basis, d Detail) []Hypothesis {
	if t.Sort == facts.Absent {
		return one(snapshot.MissingParticipant, j.RootRanks(t), basis, d)
	}
	return one(snapshot.Cycle, j.RootRanks(t), basis, d)
}
