package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/snapshot"
)

func (r *reading) ledger() *snapshot.Ledger {
	names := map[uint64]string{}
	for _, o := range r.objects {
		if o.Node.Part == sortComm {
			names[o.Identity] = o.Name.String()
		}
	}
	l := &snapshot.Ledger{OtherSent: r.OtherSent, OtherReceived: r.OtherReceived}
	for _, at := range r.Envelopes.rows(envelopeSize, maxEnvelopes) {
		e := load[envelope](r.View, at)
		traffic := snapshot.Traffic{CommID: idOf(e.Node.Handle), Peer: int(e.WorldPeer), Tag: int(e.Tag)}
		traffic.Messages = e.Received
		if e.Received > 0 {
			traffic.Signature, traffic.Return = signature(e.ReceivedTypes.Basics), e.ReceivedTypes.Site
			if w := e.Wildcard; w.Site != 0 && traffic.Peer != snapshot.Any {
				traffic.Wildcard = &snapshot.Wildcard{Took: int(w.Took), After: w.Collectives, IgnoredStatus: w.IgnoredStatus != 0, Posting: snapshot.Posting{Return: w.Site}}
			}
			l.Received = append(l.Received, traffic)
		}
		traffic.Messages = e.Sent
		if e.Sent > 0 {
			traffic.Comm, traffic.Bytes, traffic.Return = names[e.Node.Handle], e.Bytes, e.Site
			traffic.Signature, traffic.Wildcard = signature(e.SentTypes.Basics), nil
			if since := e.QuietSince - 1; since >= 0 {
				traffic.QuietSince = &since
			}
			if strings.Contains(traffic.Signature, " ") {
				traffic.Return = e.SentTypes.Site
			}
			l.Sent = append(l.Sent, traffic)
		}
	}
	return l
}

// receipts are the messages that one rank has received, or posted a receive
// with a wildcard for that never said what it got.
type receipts struct {
	count map[receipt]int64
	// incomplete is set if some were not counted by envelope.
	incomplete bool
}

type receipt struct {
	comm      string
	peer, tag int
}

func receiptsOf(l *snapshot.Ledger) *receipts {
	r := &receipts{map[receipt]int64{}, l.OtherReceived != 0}
	for _, got := range l.Received {
		r.count[receipt{got.CommID, got.Peer, got.Tag}] += got.Messages
	}
	return r
}

// knows reports whether all the receives with an envelope were counted. If an
// envelope has a count, that covers all of them.
func (r *receipts) knows(key receipt) bool {
	_, counted := r.count[key]
	return counted || !r.incomplete
}

// unreceived returns how many of a rank's messages with one envelope are known
// to be left over.
func (r *receipts) unreceived(from int, sent *snapshot.Traffic) int64 {
	key := receipt{sent.CommID, from, sent.Tag}
	if !r.knows(key) {
		return 0
	}
	left := max(0, sent.Messages-r.count[key])
	for _, wild := range fittingEnvelopes(sent.CommID, from, sent.Tag)[1:] {
		if taken := min(left, r.count[wild]); taken > 0 {
			left, r.count[wild] = left-taken, r.count[wild]-taken
		}
	}
	return left
}

// findUnreceived compares the counts of sent and received messages of the ranks that have finalized.
func findUnreceived(job *snapshot.Job) {
	byRank := map[int]*receipts{}
	var unexplained int64
	for i := range job.Ranks {
		if t := job.Ranks[i].Queues.Trace; t != nil && t.Ledger != nil {
			for _, got := range t.Ledger.Received {
				unexplained -= got.Messages
			}
			byRank[job.Ranks[i].Rank] = receiptsOf(t.Ledger)
			unexplained += t.Ledger.OtherSent - t.Ledger.OtherReceived
		}
	}
	if len(byRank) == 0 {
		return
	}
	whole, ended := len(byRank) == len(job.Ranks), true
	for i := range job.Ranks {
		rank := &job.Ranks[i]
		ended = ended && rank.State == snapshot.StateExited
		if byRank[rank.Rank] == nil {
			continue
		}
		t := *rank.Queues.Trace // whoever watches the rank keeps the original
		t.Unreceived = nil
		for _, sent := range t.Ledger.Sent {
			unexplained += sent.Messages
			if receiver := byRank[sent.Peer]; receiver != nil {
				sent.Messages = receiver.unreceived(rank.Rank, &sent)
				if sent.Messages > 0 {
					t.Unreceived, unexplained = append(t.Unreceived, sent), unexplained-sent.Messages
				}
			}
		}
		slices.SortFunc(t.Unreceived, func(a, b snapshot.Traffic) int {
			return cmp.Or(cmp.Compare(a.CommID, b.CommID), cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.Tag, b.Tag))
		})
		rank.Queues.Trace = &t
		if whole {
			t.Ledger = nil
		}
	}
	switch {
	case whole && unexplained > 0:
		job.Notes = append(job.Notes, fmt.Sprintf("%d of the messages sent had not been received by MPI_Finalize; which ones is unknown, since the trace "+
			"keeps only the first %d envelopes of a rank, and none of a session", unexplained, maxEnvelopes-1))
	case !whole && ended:
		job.Notes = append(job.Notes, fmt.Sprintf("only %d of %d ranks were seen after MPI_Finalize, so messages to and from the others "+
			"were not checked for having been received", len(byRank), len(job.Ranks)))
	}
}
