package trace

import (
	"cmp"
	"slices"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// Merge completes the operations that the engine has shown with what the
// record knows of them, and works out what the calls wait on. With own set the
// engine may have left some out, and the record's are added.
func (r Record) Merge(v *procmem.View, t *collect.Tally, lib interface {
	Handles
	collect.Library
}, calls []*collect.Call, own bool) {
	h := r.header(v)
	if h == nil {
		if r != 0 {
			t.AddGap(snapshot.GapTraceLost, otherVersion)
		}
		t.Await(lib, calls)
		return
	}
	m := newMerger(r.newReading(v, h, t, lib), own)
	m.addRequests()
	t.Await(lib, calls)
	m.addCalls(calls)
}

const otherVersion = "the tracing library is from another version of pdbg; start the job with this one"

// merger puts a record's operations into a tally.
type merger struct {
	*reading
	own bool
	// byHandle has the index of each operation that the engine has shown.
	byHandle map[uint64]int
	// byEnvelope has those that may be halves of MPI_Isendrecv, once needed.
	byEnvelope map[operationKey][]int
	// byClaim has the indexes of the operations of each pending request.
	byClaim map[claim][]int
	// unplaced are recorded sends that could not be matched to one of the engine's.
	unplaced []*call
	// sending are the blocking sends under way.
	sending []*call
	epochs  []*call
	// returning are receives that the engine has finished, and the record has not.
	returning []*call
	// unstarted are persistent requests that were never started.
	unstarted []*call
	// open are the requests and epochs that something has to end.
	open        []*call
	partitioned bool
	// cancelling is set if a request may yet be taken out of the counts.
	cancelling bool
}

func newMerger(r *reading, own bool) *merger {
	return &merger{reading: r, own: own, byHandle: r.tally.ByHandle(), byClaim: map[claim][]int{}}
}

func (m *merger) addRequests() {
	type half struct {
		*call
		handle uint64
	}
	var halves []half
	firstRows := map[uint64]uint32{}
	for row, at := range m.Requests.rows(requestSize, maxRequests) {
		status := m.U32(at+nodeSize) & statusMask
		if status == statusDone && len(m.unstarted) < mostUnstarted {
			if c := load[call](m.View, at+nodeSize); c.has(flagUnstarted) && c.Peer != nobody {
				m.unstarted = append(m.unstarted, c)
			}
		}
		if status != statusLive {
			continue
		}
		key, c := load[node](m.View, at), load[call](m.View, at+nodeSize)
		m.cancelling = m.cancelling || c.has(flagCancelling)
		if m.needsEnd(key, c) {
			m.open = append(m.open, c)
		}
		switch {
		case c.Kind == kindEpoch:
			m.epochs = append(m.epochs, c)
		case c.Kind == kindMessage:
		case !c.has(flagPaired):
			m.addRequest(row, key.Handle, c)
		default:
			halves = append(halves, half{c, key.Handle})
			if key.Part != partSecondHalf {
				firstRows[key.Handle] = row
			}
		}
	}
	m.hideParts()
	// These come last, to be looked for among the operations that no other has claimed.
	for _, h := range halves {
		if row, live := firstRows[h.handle]; live {
			m.addRequest(row, h.handle, h.call)
		}
	}
}

func (m *merger) needsEnd(key *node, c *call) bool {
	if c.Kind == kindEpoch {
		window := m.commOrWindow(c)
		return key.Part != partFence && window != nil && window.Died == 0
	}
	return key.Part != partSecondHalf && c.Kind != kindMessage && (c.Peer != nobody || c.Kind == kindCollective)
}

func (m *merger) addRequest(row uint32, handle uint64, c *call) {
	_, known := kinds[c.Kind]
	procmem.Require(known, "a traced request has a known kind")
	if c.Peer == nobody && c.Kind != kindCollective {
		return
	}
	op := m.op(c)
	// No engine shows a partitioned request, or tells when it has finished.
	if c.Partitions == 0 && m.lib != nil && !m.lib.Pending(&op, handle) {
		m.addReturning(c)
		return
	}
	i, shown := m.byHandle[op.Handles[0]]
	if c.has(flagPaired) {
		i = m.findExchangeHalf(&op)
		shown, op.Handles = i >= 0, [2]uint64{} // the request may outlast this half
	}
	key := claim{row, c.State}
	indexes := m.byClaim[key]
	switch {
	case shown:
		complete(&m.tally.Ops[i], op)
		indexes = append(indexes, i)
	case c.Kind == kindCollective && op.Comm == nil:
	case m.own || c.Partitions > 0:
		if m.tally.Add(op) {
			indexes = append(indexes, len(m.tally.Ops)-1)
		}
	case c.Kind == kindSend && c.has(flagPaired):
		m.unplaced = append(m.unplaced, c)
	}
	m.byClaim[key] = indexes
	m.partitioned = m.partitioned || c.Partitions > 0
}

// hideParts marks as the library's the persistent requests that Open MPI makes to
// carry partitions.
func (m *merger) hideParts() {
	if !m.partitioned {
		return
	}
	m.tally.AddGap(snapshot.GapPartitioned, "the library does not say how far a partitioned transfer has got")
	for i := range m.tally.Ops {
		if op := &m.tally.Ops[i]; op.Persistent && op.Site == 0 && op.Mode != snapshot.ModeBuffered {
			op.Owner = collect.Background
		}
	}
}

type operationKey struct {
	kind collect.Kind
	comm *collect.Comm
	peer collect.Member
	tag  int
}

// findExchangeHalf returns the index of the engine's operation that is half of
// MPI_Isendrecv, or -1. The program has no handle for that.
func (m *merger) findExchangeHalf(half *collect.Op) int {
	of := func(op *collect.Op) operationKey { return operationKey{op.Kind, op.Comm, op.Peer, op.Tag} }
	if m.byEnvelope == nil {
		m.byEnvelope = map[operationKey][]int{}
		for i := range m.tally.Ops {
			if op := &m.tally.Ops[i]; op.Owner == collect.Program && op.Site == 0 {
				m.byEnvelope[of(op)] = append(m.byEnvelope[of(op)], i)
			}
		}
	}
	alike := m.byEnvelope[of(half)]
	if len(alike) == 0 {
		return -1
	}
	m.byEnvelope[of(half)] = alike[1:]
	return alike[0]
}

// complete gives an operation what the record has and the engine lacks.
func complete(op *collect.Op, recorded collect.Op) {
	switch {
	case op.Kind != recorded.Kind:
	case op.Kind == collect.Collective:
		op.Function, op.Detail = recorded.Function, recorded.Detail
	default:
		op.Comm, op.Peer, op.Tag, op.Bytes = recorded.Comm, recorded.Peer, recorded.Tag, recorded.Bytes
		op.Buffer, op.Mode, op.Site, op.Detail, op.Request = recorded.Buffer, recorded.Mode, recorded.Site, recorded.Detail, 0
	}
}

// addCalls adds what the threads' calls were given, and the rest of the trace.
func (m *merger) addCalls(calls []*collect.Call) {
	var finished []finishedCall
	inside := map[collectiveKey]member{}
	callAt := func(stack uint64) *collect.Call {
		if i := slices.IndexFunc(calls, func(c *collect.Call) bool { return c.OnStack(stack) }); i >= 0 {
			return calls[i]
		}
		return nil
	}
	for _, at := range m.Threads.rows(threadSize, maxThreads) {
		t := load[thread](m.View, at)
		var latest int64
		for n := range uint64(recent) {
			c := load[call](m.View, at+sizeOf[thread]()+(t.Next+n)%recent*callSize)
			latest = max(latest, c.Time)
			if c.is(statusDone) {
				finished = append(finished, finishedCall{c, latest})
			} else if caller := callAt(c.Stack); c.is(statusLive) && caller != nil {
				m.addBlocking(caller, c)
				if c.Kind == kindCollective {
					inside[collectiveKey{m.commOrWindow(c), c.Number}] = member{caller.ID, modes[c.Mode] == snapshot.ModeSynchronous}
				}
			} else if c.is(statusLive) { // its thread has died
				m.addReturning(c)
			}
		}
		sending := load[call](m.View, at+sizeOf[thread]()+recent*callSize)
		if caller := callAt(sending.Stack); sending.is(statusLive) && caller != nil {
			m.addBlocking(caller, sending)
		}
		if caller := callAt(t.ClaimStack); t.Claims != 0 && caller != nil && caller.Class.WaitsOnRequests() {
			m.tieClaims(caller, t)
		}
	}
	m.tally.Trace = &snapshot.Trace{
		Finished: m.lastFinished(slices.Clone(finished)), Collectives: m.lastCollectives(inside), Epochs: m.openEpochs(m.epochs), Unplaced: m.unplacedSends(),
	}
	for _, c := range m.returning {
		m.tally.Trace.Returning = append(m.tally.Trace.Returning, m.event(c))
	}
	m.addCounts(m.tally.Trace, m.openLedger())
	if n := len(finished); n > 0 && finished[n-1].Kind == kindReceive && finished[n-1].Peer == nobody && m.function(finished[n-1].call) == "MPI_Recv" {
		m.tally.Trace.Notices = append(m.tally.Trace.Notices, snapshot.Notice{Kind: snapshot.NoticeNullSource, Event: m.event(finished[n-1].call)})
	}
}

// addCounts gives a trace the counts of messages and collectives. Call addRequests first.
func (m *merger) addCounts(t *snapshot.Trace, ledger *snapshot.Ledger) {
	t.Ledger, t.Started = ledger, m.started()
	m.omitUnusedSelf(t)
	t.Counted = m.Dropped == 0 && m.Miscounted == 0 && !m.cancelling
	for _, c := range m.unstarted {
		t.Unstarted = append(t.Unstarted, m.event(c))
	}
	m.addNotices(t)
}

// omitUnusedSelf leaves out MPI_COMM_SELF, whose ID would make each rank a class of its own.
func (m *merger) omitUnusedSelf(t *snapshot.Trace) {
	for _, o := range m.objects {
		if o.Node.Part != sortComm || o.Collectives > 0 || o.Name.String() != "MPI_COMM_SELF" {
			continue
		}
		id := idOf(o.Identity)
		isOnIt := func(traffic snapshot.Traffic) bool { return traffic.CommID == id }
		if l := t.Ledger; l != nil && l.OtherSent+l.OtherReceived == 0 && !slices.ContainsFunc(l.Sent, isOnIt) && !slices.ContainsFunc(l.Received, isOnIt) {
			delete(t.Started, cmp.Or(l.CommIDs[id], id))
			delete(l.CommIDs, id)
		}
	}
}

func (m *merger) addBlocking(caller *collect.Call, c *call) {
	switch {
	case c.has(flagOnWindow) && m.lib != nil: // the engine names the window's own communicator
	case c.Kind == kindCollective || c.Kind == kindWindowCall:
		m.tally.WorksOn(caller, m.comm(c))
	case c.Peer != nobody:
		op := m.op(c)
		if op.Kind == collect.Send {
			m.sending = append(m.sending, c)
		}
		m.tally.ReleaseTraced(caller, op.Kind)
		shown := m.tally.Awaited(caller, op.Kind)
		if len(shown) == 1 && (shown[0].Tag == op.Tag || shown[0].Tag == snapshot.UnknownTag) {
			complete(shown[0], op)
		} else if len(shown) == 0 && (m.own || op.Kind == collect.Probe) {
			m.tally.AddAwaited(caller, op)
		} else if op.Kind == collect.Send {
			m.unplaced = append(m.unplaced, c)
		} else if len(shown) == 0 {
			m.addReturning(c)
		}
	}
}

func (m *merger) addReturning(c *call) {
	if c.Kind == kindReceive && len(m.returning) < mostReturning {
		m.returning = append(m.returning, c)
	}
}

// tieClaims ties a wait to the requests that it was given.
func (m *merger) tieClaims(caller *collect.Call, t *thread) {
	procmem.Require(t.ClaimCount >= 0, "a wait has a sane number of requests")
	needsAll := caller.Class != commlib.WaitAny
	var ops []int
	for _, word := range m.Words(t.Claims, uint64(min(t.ClaimCount, maxRequests))) {
		given := claim{uint32(word), uint32(word >> 32)}
		if len(m.byClaim[given]) == 0 && given.row != 0 && !needsAll {
			return // something that is not listed could end the wait
		}
		ops = append(ops, m.byClaim[given]...)
	}
	// Without the engine's word, all but one of the requests may have finished already.
	certain := m.lib != nil && !slices.ContainsFunc(ops, func(i int) bool { return m.tally.Ops[i].Handles[0] == 0 })
	m.tally.SetAwaited(caller, ops, certain || (t.ClaimCount == 1 && len(ops) == 1))
}
