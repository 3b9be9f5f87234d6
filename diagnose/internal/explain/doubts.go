package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/diagnose/internal/facts"
	"github.com/pdbg/pdbg/diagnose/internal/proof"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// WhyOneLook says why a snapshot that has no earlier look proves nothing.
func WhyOneLook(s *snapshot.Snapshot) string {
	switch {
	case len(s.Jobs) > 0 && s.Jobs[0].Source == snapshot.SourceCore:
		return "Core files show one moment of each rank, so they cannot prove that the ranks stood still."
	case s.Looks > 1:
		return "The snapshot does not hold the earlier look, so it cannot prove that the ranks stood still."
	}
	return "pdbg looked only once, so it cannot tell a rank that is stuck from one that is passing through."
}

// WhyUnfinished says why jobs with no live rank have not finished. It is empty if they have.
func WhyUnfinished(s *snapshot.Snapshot) string {
	switch s.Stage {
	case snapshot.StageNoRanks:
		return "No rank was found: " + s.WhyNoRanks + "."
	case snapshot.StageRanksExited:
		return "The ranks that were found have exited, but the command that started them has not."
	case snapshot.StageTimedOut:
		return "The command had not ended at the time-out."
	}
	return ""
}

// doubtTexts words each kind of doubt. SUBJECT stands for its call or signal, and LIBRARY and GROUP for the library's terms.
var doubtTexts = [proof.DoubtKinds]string{
	proof.Unexamined:         "pdbg has no evidence that the wait is for good",
	proof.UnknownCall:        "pdbg does not know what SUBJECT waits for",
	proof.Polling:            "a loop on SUBJECT may give up or do other work",
	proof.OneSided:           "one-sided traffic moves no counter that pdbg can see",
	proof.StackUnread:        "the stack of a waiting thread could not be read",
	proof.ForeignFrame:       "code that may not be the library's own runs inside SUBJECT",
	proof.CallbacksPending:   "MPI_Finalize may still run the program's callbacks",
	proof.OtherThread:        "another thread could still call LIBRARY, or end the rank",
	proof.SignalHandler:      "a handler for SUBJECT could still run",
	proof.Hook:               "the program uses SUBJECT, so the library may run its code while it waits",
	proof.TimeLimit:          "SUBJECT has a time limit, after which the job may go on",
	proof.OnDevice:           "what a GPU is running cannot be seen",
	proof.QueuesUnread:       "the message queues could not be read in full",
	proof.QueuesCut:          "there are more pending operations than pdbg lists",
	proof.RequestUnseen:      "the call may wait on a request that is not in the queues",
	proof.WorldUnread:        "the rank's place in the library's world could not be read",
	proof.WorldDiffers:       "the launcher's variables and LIBRARY disagree about a rank's number or the job's size, so the peers shown may be wrong",
	proof.NoCounters:         "the library's progress counters could not be read",
	proof.CountersWrap:       "the library counts nothing that goes through shared memory or a window (`pdbg run --trace` does)",
	proof.CountersLag:        "a message in shared memory shows only once it is received, and no further look ruled one out",
	proof.NotSteady:          "not seen waiting freely at both looks",
	proof.Starved:            "too little processor time between the looks to make progress (`pdbg dump --for 1m` looks for longer)",
	proof.Undelivered:        "data sent over TCP has not been acknowledged, so a message may be under way",
	proof.Matched:            "a send and a receive match, so a transfer may be under way",
	proof.PeerUnread:         "the queues of a peer could not be read in full, so a transfer may be under way",
	proof.NotArrived:         "a message that was sent has not reached its receiver yet",
	proof.WaitUnread:         "what SUBJECT waits for could not be read",
	proof.PeerUnknown:        "the peer of an operation is unknown",
	proof.MembersUnknown:     "the members of a GROUP are unknown",
	proof.AbsentUnknown:      "whom SUBJECT waits for could not be read",
	proof.CollectiveUnsteady: "not every rank in SUBJECT stood still",
	proof.AllInside:          "all members are in the same collective",
	proof.ProgressUnseen:     "all members are in the same collective, and SUBJECT moves no counter that pdbg can see",
	proof.NonblockingUnread:  "the messages of a nonblocking collective could not be read",
	proof.Answered:           "the trace does not show that the other end of SUBJECT is missing, so a transfer may be under way",
	proof.Buffering:          "MPI may yet buffer the data of SUBJECT and return (`pdbg dump --for 1m` looks for longer)",
	proof.Outside:            "a wait outside LIBRARY may end in ways that pdbg cannot see",
	proof.AfterFailure:       "a rank has failed, and the library or the launcher may yet react to that",
	proof.StartUp:            "start-up may still be completed",
	proof.ShutDown:           "MPI_Finalize may still return",
}

func (x *Explainer) doubt(d proof.Doubt) string {
	if d.Kind == proof.Outside && x.ReadsNoLibrary() {
		return "a wait in a library that pdbg does not read may end in ways that it cannot see"
	}
	return strings.NewReplacer("SUBJECT", d.Subject, "LIBRARY", x.terms.Name, "GROUP", x.terms.Comm).Replace(doubtTexts[d.Kind])
}

// Doubts says why the suspects are not proven to be stuck.
func (x *Explainer) Doubts(suspect []bool, findings []snapshot.Finding) []string {
	var doubts []string
	for _, f := range findings {
		switch ranks := snapshot.NewRankSet(f.Ranks...); f.Kind {
		case snapshot.Straggler:
			doubts = append(doubts, wording.Capital(wording.Ranks(ranks))+" may still go on and release the others.")
		case snapshot.Blocked:
			doubts = append(doubts, wording.Capital(wording.Ranks(ranks))+": "+x.doubt(proof.Doubt{Kind: proof.Outside})+".")
		case snapshot.UnseenPeer:
			doubts = append(doubts, "A process that pdbg did not see may release the others.")
		}
	}
	byDoubt := map[proof.Doubt][]facts.Node{}
	for n, info := range x.Nodes {
		if suspect[n] && info.Doubt != proof.Certain && x.worthTelling(facts.Node(n)) {
			byDoubt[info.Doubt] = append(byDoubt[info.Doubt], facts.Node(n))
		}
	}
	byText := map[string]snapshot.RankSet{}
	for d, nodes := range byDoubt {
		byText[x.doubt(d)] = x.Owners(nodes)
	}
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		if ranks := byText[text]; !ranks.IsZero() {
			text = wording.Ranks(ranks) + ": " + text
		}
		doubts = append(doubts, wording.Capital(text)+".")
	}
	return doubts
}

// worthTelling leaves out a node whose rank has a doubt of its own, which says more,
// and the wait in MPI_Finalize while other ranks hold that up.
func (x *Explainer) worthTelling(n facts.Node) bool {
	info := x.Nodes[n]
	if x.ShutDown != nil && n == x.ShutDown.Node {
		return !x.AnyRank(func(r *proof.Class) bool { return r.Role == proof.Waiting })
	}
	return info.Meaning == proof.RankNode || info.Meaning == proof.AbsenceNode || info.Rank == proof.NoRank || x.Class(info.Rank).Doubt == proof.Certain
}
