package trace

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// mostUnmatched bounds a rank's list of unmatched envelopes.
const mostUnmatched = 10_000

// openLedger returns the counts of a rank that has not finalized. The library
// counts a blocking send once it has returned, so those under way are added.
func (m *merger) openLedger() *snapshot.Ledger {
	l := m.ledger()
	for _, c := range m.sending {
		o := m.commOrWindow(c)
		if o == nil {
			l.OtherSent++
			continue
		}
		sent := snapshot.Traffic{
			Messages: 1, Comm: o.Name.String(), CommID: idOf(o.Identity), Peer: m.worldRank(o, c.Peer), Tag: int(c.Tag),
			Bytes: c.Bytes, Posting: snapshot.Posting{Return: c.Site},
		}
		if datatype := m.object(sortDatatype, c.Type, c); datatype != nil && m.Checking != 0 && c.Bytes > 0 {
			sent.Signature = signature(datatype.Basics)
		}
		l.Sent = append(l.Sent, sent)
	}
	l.Open, l.CommIDs = true, map[string]string{}
	for _, o := range m.objects {
		if comm := m.engineComm(o); comm != nil {
			l.CommIDs[idOf(o.Identity)] = comm.ID
		}
	}
	return l
}

// account is one rank's side of the comparison of counts.
type account struct {
	*snapshot.Rank
	ledger *snapshot.Ledger
	// posted counts the receives that the rank has posted, and unfilled those of
	// them for which no message has been found.
	posted, unfilled *receipts
	// taken has the envelopes of which every message sent has a receive. Its
	// peers are the receivers.
	taken map[receipt]bool
}

// findUnmatched sets what each rank has sent against the receives that its peers have
// posted, for the ranks whose queues cannot be read in full.
func findUnmatched(job *snapshot.Job) {
	var accounts []*account
	byRank := map[int]*account{}
	for i := range job.Ranks {
		rank := &job.Ranks[i]
		if t := rank.Queues.Trace; t != nil && t.Ledger != nil {
			a := &account{Rank: rank, ledger: t.Ledger, posted: receiptsOf(t.Ledger), unfilled: receiptsOf(t.Ledger), taken: map[receipt]bool{}}
			accounts, byRank[rank.Rank] = append(accounts, a), a
		}
	}
	for _, sender := range accounts {
		for _, sent := range byEnvelope(sender.ledger.Sent) {
			receiver := byRank[sent.Peer]
			if receiver != nil {
				receiver.deliver(sender, &sent)
			}
		}
	}
	counts := newCounts(accounts, len(job.Ranks))
	for _, a := range accounts {
		q := &a.Queues
		if !a.ledger.Open {
			continue
		}
		if q.Engine == Engine && len(a.ledger.CommIDs) == 0 { // no library says which requests have finished
			a.markMatched()
			a.narrowWaits(byRank)
		}
		if q.Coverage == snapshot.CoveragePartial {
			counts.markUnanswered(a)
		}
		t := *q.Trace // whoever watches the rank keeps the original
		if len(a.ledger.CommIDs) == 0 {
			counts.useEngineIDs(&t)
		}
		t.Ledger, q.Trace = nil, &t
	}
}

// byEnvelope sums traffic with the same envelope, and keeps the details of the last.
func byEnvelope(traffic []snapshot.Traffic) (sums []snapshot.Traffic) {
	index := map[receipt]int{}
	for _, t := range traffic {
		key := receipt{t.CommID, t.Peer, t.Tag}
		at, seen := index[key]
		if !seen {
			index[key], sums = len(sums), append(sums, t)
			continue
		}
		t.Messages += sums[at].Messages
		sums[at] = t
	}
	return sums
}

// deliver gives a sender's messages with one envelope to the rank's receives,
// and lists the envelope if some are left.
func (a *account) deliver(sender *account, sent *snapshot.Traffic) {
	key := receipt{sent.CommID, sender.Rank.Rank, sent.Tag}
	if !a.unfilled.knows(key) {
		return
	}
	left := a.unfilled.unreceived(key.peer, sent)
	a.unfilled.count[key] = max(0, a.unfilled.count[key]-sent.Messages)
	sender.taken[receipt{sent.CommID, sent.Peer, sent.Tag}] = left == 0
	q := &a.Queues
	if left > 0 && q.Unexpected == nil && q.Coverage != snapshot.CoverageNone && len(q.Unmatched) < mostUnmatched {
		q.Unmatched = append(q.Unmatched, snapshot.Op{
			Comm: sent.Comm, CommID: cmp.Or(a.ledger.CommIDs[sent.CommID], sent.CommID), Peer: key.peer, Tag: sent.Tag,
			Bytes: sent.Bytes, File: sent.File, Line: sent.Line,
		})
	}
}

// markMatched marks the sends and receives whose other end the counts show. The
// trace lists a request until its wait returns, so most of these have finished.
func (a *account) markMatched() {
	filled := map[receipt]bool{}
	for key, n := range a.posted.count {
		filled[key] = n > 0 && a.unfilled.count[key] == 0
	}
	q := &a.Queues
	q.Sends, q.Receives = slices.Clone(q.Sends), slices.Clone(q.Receives)
	mark := func(list []snapshot.Op, matched map[receipt]bool) {
		for i := range list {
			op := &list[i]
			if op.Partitions == 0 && matched[receipt{op.CommID, op.Peer, op.Tag}] {
				op.Matched = true
			}
		}
	}
	mark(q.Sends, a.taken)
	mark(q.Receives, filled)
}

// narrowWaits leaves each call that needs all its operations waiting on just those
// that hold it up, as far as the counts show them. Call markMatched first.
func (a *account) narrowWaits(byRank map[int]*account) {
	// A receive cannot have finished if its source has not sent enough.
	isStarved := func(op *snapshot.Op) bool {
		source := byRank[op.Peer]
		return !op.Matched && op.Partitions == 0 && source != nil && source.ledger.OtherSent == 0 &&
			a.ledger.OtherReceived == 0 && op.Tag != snapshot.Any
	}
	isUnmatched := func(op *snapshot.Op) bool { return !op.Matched }
	a.Threads = slices.Clone(a.Threads)
	for i := range a.Threads {
		t := &a.Threads[i]
		if t.Call == nil {
			continue
		}
		class := commlib.ClassOf(t.Call.Name)
		if class == commlib.WaitAny || class == commlib.TestAny {
			continue
		}
		sends, receives := awaitedBy(t, a.Queues.Sends), awaitedBy(t, a.Queues.Receives)
		switch all := slices.Concat(sends, receives); {
		case class == commlib.WaitAll && slices.ContainsFunc(receives, isStarved):
			// A send that is not synchronous may have finished without a receive.
			keepAwaited(sends, func(op *snapshot.Op) bool {
				return !op.Matched && op.Mode == snapshot.ModeSynchronous && byRank[op.Peer] != nil
			})
			keepAwaited(receives, isStarved)
			a.makeExact(t)
		case slices.ContainsFunc(all, isUnmatched):
			keepAwaited(all, isUnmatched)
		}
	}
}

func (a *account) makeExact(t *snapshot.Thread) {
	exact := *t.Call
	exact.Exact = true
	if a.Call != nil && *a.Call == *t.Call {
		a.Call = &exact
	}
	t.Call = &exact
}

func awaitedBy(t *snapshot.Thread, list []snapshot.Op) (ops []*snapshot.Op) {
	for i := range list {
		if list[i].AwaitedBy == t.ID {
			ops = append(ops, &list[i])
		}
	}
	return ops
}

func keepAwaited(ops []*snapshot.Op, keep func(*snapshot.Op) bool) {
	for _, op := range ops {
		if !keep(op) {
			op.AwaitedBy = 0
		}
	}
}
