package torch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/groups"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// look lists what the groups of a stopped rank have under way.
type look struct {
	*build
	v       *procmem.View
	threads []msgq.Thread
	state   *msgq.State
	gaps    []snapshot.Gap
}

func newLook(b *build, v *procmem.View, threads []msgq.Thread, s *msgq.State) *look {
	s.Queues = snapshot.Queues{Engine: "gloo", Layout: "shape", Sends: []snapshot.Op{}, Receives: []snapshot.Op{}, Unexpected: []snapshot.Op{}}
	s.Calls = map[int]msgq.CallState{}
	return &look{build: b, v: v, threads: threads, state: s}
}

func (l *look) lacks(code snapshot.GapCode, note string) {
	if gap := (snapshot.Gap{Code: code, Note: note}); !slices.Contains(l.gaps, gap) {
		l.gaps = append(l.gaps, gap)
	}
}

// atWork records that gloo is moving or reducing data, which no list shows.
func (l *look) atWork() {
	l.lacks(snapshot.GapBacklog, "gloo is moving or reducing data, which is in none of its queues meanwhile; look again")
}

func (l *look) read(onGloo []*group, onDevice []*deviceGroup) {
	q := &l.state.Queues
	for _, g := range onGloo {
		l.readGroup(g)
	}
	if l.readDeviceGroups(onDevice); len(onGloo) == 0 {
		q.Engine = "NCCL"
	}
	if l.state.World == nil {
		l.lacks(snapshot.GapHiddenMatching, "the default group is on a backend whose work pdbg does not read; go by the stacks")
	}
	for i := range l.threads {
		t := &l.threads[i]
		switch {
		case t.Call == "" && !t.Asleep && (t.Name == networkThread || inFunction(t, "_ZN4gloo9transport3tcp4Loop3run")):
			// It wakes a hundred times a second. Only its sleep shows that its sockets are empty.
			l.atWork()
			l.state.Torn = true
		case commlib.ClassOf(t.Call) == commlib.WaitAny: // for a future, which one of the collectives will complete
			for k := range q.Collectives {
				if c := &q.Collectives[k]; !c.OnDevice {
					c.AwaitedBy = cmp.Or(c.AwaitedBy, t.ID)
				}
			}
		}
		if left := t.TimeLeft.Milliseconds(); left > 0 && direction(t) != "" && (q.TimeoutMillis == 0 || left < q.TimeoutMillis) {
			q.TimeoutMillis = left
		}
	}
	l.state.CommCount = len(onGloo) + len(onDevice)
	q.SetGaps(l.gaps...)
}

// direction returns the list of the messages that a thread waits for in gloo, or "".
func direction(t *msgq.Thread) snapshot.List {
	for _, f := range t.Frames {
		if method, ok := strings.CutPrefix(f.Function, "_ZN4gloo9transport3tcp13UnboundBuffer8wait"); ok && strings.HasPrefix(method, "Send") {
			return snapshot.ListSends
		} else if ok {
			return snapshot.ListReceives
		}
	}
	return ""
}

// awaits reports whether a thread sleeps on one of the two conditions in a message's buffer.
func awaits(t *msgq.Thread, m *message) bool {
	conditions := m.buffer + 3*word + sharedPtrSize + mutexSize
	return m.buffer != 0 && t.Futex-conditions < 2*conditionSize && direction(t) == m.list
}

// caller returns the id of the program's thread for which a condition holds, or 0.
func (l *look) caller(g *group, holds func(*msgq.Thread) bool) int {
	for i := range l.threads {
		if t := &l.threads[i]; t.Call != "" && commlib.ClassOf(t.Call) != commlib.Device && holds(t) {
			l.state.Calls[t.ID] = msgq.CallState{CommID: g.id(), Exact: true}
			return t.ID
		}
	}
	return 0
}

func (l *look) readGroup(g *group) {
	s, q := l.state, &l.state.Queues
	s.Comms = append(s.Comms, g.comm())
	if g.isDefault() {
		s.World = &snapshot.World{Rank: g.rank, Size: g.size}
	} else if g.members == nil {
		l.lacks(groups.MembersGap.Code, groups.MembersGap.Note)
	}
	var messages []message
	for _, t := range g.transports {
		messages = append(messages, t.messages(l.v)...)
	}
	for i := range messages {
		l.addMessage(g, &messages[i])
	}
	summary := snapshot.Group{CommID: g.id(), Rank: g.rank, Size: g.size, Enqueued: g.enqueued(l.v), Completed: g.enqueued(l.v)}
	collectives := l.collectives(g, messages)
	if len(collectives) > 0 {
		summary.Completed = collectives[0].Number - 1
	}
	q.Collectives, q.Groups = append(q.Collectives, collectives...), append(q.Groups, summary)
}

func (l *look) addMessage(g *group, m *message) {
	q := &l.state.Queues
	op := snapshot.Op{Comm: g.name(), CommID: g.id(), Peer: g.globalRank(m.peer), Tag: m.tag(), Bytes: m.bytes}
	if op.Peer == snapshot.UnknownPeer {
		op.GroupRank = m.peer
	}
	if m.ofCollective() {
		q.Internal = append(q.Internal, snapshot.InternalOp{Op: op, List: m.list, Nonblocking: true})
		return
	}
	op.AwaitedBy = l.caller(g, func(t *msgq.Thread) bool { return awaits(t, m) })
	switch m.list {
	case snapshot.ListSends:
		op.Mode = snapshot.ModeSynchronous // gloo sends nothing until the receive is posted
		q.Sends = append(q.Sends, op)
	case snapshot.ListReceives:
		q.Receives = append(q.Receives, op)
	default:
		q.Unexpected = append(q.Unexpected, op)
	}
}

// collectives returns a group's unfinished collectives, the oldest first.
func (l *look) collectives(g *group, messages []message) (all []snapshot.Collective) {
	queue := deque(l.v, g.fields+queueAt, word)
	lastBegun := g.enqueued(l.v) - int64(len(queue))
	add := func(work uint64, number int64, tag int, queued bool) {
		c := l.readWork(l.v, g, work)
		c.Number, c.Tag, c.Queued = number, tag, queued
		c.AwaitedBy = l.caller(g, func(t *msgq.Thread) bool { return t.Futex-work-g.workCondition() < conditionSize })
		all = append(all, c)
	}
	inProgress := words(l.v, g.fields+inProgressAt)
	for i := range l.threads {
		t := &l.threads[i]
		index := workerIndex(g.threads, t)
		if index < 0 {
			continue
		}
		work, idle := inProgress[index], t.Futex-g.address < largestGroup && !inFunction(t, "_ZN4c10d16ProcessGroupGloo9AsyncWork7execute")
		k := slices.IndexFunc(messages, func(m message) bool { return awaits(t, &m) })
		switch {
		case work == 0 && idle && len(queue) == 0:
		case work == 0:
			l.atWork()
		case k >= 0:
			add(work, messages[k].number(), messages[k].tag(), false)
		case t.Futex != 0 && inFunction(t, "_ZN4c10d4Work4wait"): // a barrier lets earlier work finish
			add(work, lastBegun, int(lastBegun), true)
		default:
			l.atWork()
			if l.isLatest(l.v, g, work) { // otherwise no message gives its number
				add(work, lastBegun, int(lastBegun), false)
			}
		}
	}
	for i, element := range queue {
		number := lastBegun + int64(i) + 1
		add(l.v.Word(element), number, int(number), true)
	}
	slices.SortFunc(all, func(c, d snapshot.Collective) int { return cmp.Compare(c.Number, d.Number) })
	return all
}
