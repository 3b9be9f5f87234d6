package wording

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Job words the calls and operations of one job.
type Job struct {
	*snapshot.Job
	// table is made when it is first needed.
	table   func() *classes.Table
	ages    bool
	comms   map[string]*snapshot.Comm
	repeats map[string]int
	// number writes a peer or a tag. Fold replaces it.
	number func(int) string
}

// NewJob indexes a job.
func NewJob(job *snapshot.Job) *Job {
	j := &Job{Job: job, comms: map[string]*snapshot.Comm{}, repeats: map[string]int{}, number: strconv.Itoa}
	j.table = sync.OnceValue(func() *classes.Table { return classes.TableOf(job) })
	for i := range job.Comms {
		j.comms[job.Comms[i].ID] = &job.Comms[i]
		j.repeats[job.Comms[i].Name]++
	}
	return j
}

// Table returns the job's ranks.
func (j *Job) Table() *classes.Table { return j.table() }

// Class returns what a rank has in common with the rest of its class.
func (j *Job) Class(rank int) *classes.Class { return j.Table().Class(rank) }

// Reader returns the quick way to read many ranks.
func (j *Job) Reader() *classes.Reader { return j.Table().Reader() }

// Stack returns the frames of the stack with an index, or nil.
func (j *Job) Stack(index int) []snapshot.Frame { return j.Frames(&snapshot.Thread{Stack: index}) }

// Comm returns the communicator with the given id, or nil, in constant time.
func (j *Job) Comm(id string) *snapshot.Comm { return j.comms[id] }

// CommName names a communicator, with its id if others share the name.
func (j *Job) CommName(id, name string) string {
	if c := j.comms[id]; c != nil {
		name = cmp.Or(name, c.Name)
	}
	if name != "" && j.repeats[name] > 1 {
		return name + " [" + id + "]"
	}
	return Comm(name, id)
}

func (j *Job) peer(op *snapshot.Op) string {
	switch {
	case op.Peer == snapshot.Any:
		return "ANY"
	case op.Peer < 0:
		return "unknown"
	case op.PeerJob != "":
		return j.number(op.Peer) + " of job " + op.PeerJob
	}
	return j.number(op.Peer)
}

// Peer writes "rank 3" or "any rank".
func (j *Job) Peer(op *snapshot.Op) string {
	switch {
	case op.Peer == snapshot.Any:
		return "any rank"
	case op.Peer < 0:
		return "an unknown rank"
	}
	return "rank " + j.peer(op)
}

// Tag writes "tag 14" or "any tag".
func (j *Job) Tag(op *snapshot.Op) string {
	if op.Tag == snapshot.Any {
		return "any tag"
	}
	return "tag " + j.tag(op)
}

func (j *Job) tag(op *snapshot.Op) string {
	switch op.Tag {
	case snapshot.Any:
		return "ANY"
	case snapshot.UnknownTag:
		return "unknown"
	}
	return j.number(op.Tag)
}

// Op writes "from rank 3, tag 41, 8 bytes, MPI_COMM_WORLD".
func (j *Job) Op(op *snapshot.Op, list snapshot.List) string {
	direction := "from "
	if list == snapshot.ListSends {
		direction = "to "
	}
	if op.OnDevice {
		return direction + j.Peer(op) + ", " + j.CommName(op.CommID, op.Comm)
	}
	data := op.Datatype
	if op.Count != op.Bytes {
		data = Data(op.Count, op.Datatype)
	}
	text := direction + j.Peer(op) + ", " + j.Tag(op) + ", " + Bytes(op.Bytes) + Around(" (", data, ")") +
		", " + j.CommName(op.CommID, op.Comm) + Around(", ", Partitions(op, list), "")
	if op.Mode != "" && op.Mode != snapshot.ModeStandard {
		text += ", " + string(op.Mode)
	}
	if op.Persistent {
		text += ", persistent"
	}
	if op.Matched {
		text += ", matched and in transfer"
	}
	if op.File != "" {
		text += ", posted at " + Line(op.File, op.Line)
	}
	return text + j.When(op.AgeMillis)
}

// Collective writes "MPI_Ibarrier on MPI_COMM_WORLD".
func (j *Job) Collective(c *snapshot.Collective) string {
	unnamed := "a nonblocking collective"
	if c.OnDevice {
		unnamed = "a collective"
	}
	text := cmp.Or(c.Name, unnamed) + Around(" of ", Data(c.Count, c.Datatype), "") + " on " + j.CommName(c.CommID, c.Comm) + ordinal(c.Number)
	if c.Queued {
		text += ", queued"
	}
	return text + Around(", issued at ", Line(c.File, c.Line), "")
}

// Call writes a thread's call with the arguments that are known, such as
// "MPI_Recv(source=3, tag=14, MPI_COMM_WORLD)". It also reports whether those
// say all that the call waits on.
func (j *Job) Call(call *snapshot.Call, a *commlib.Awaited) (text string, whole bool) {
	text, whole = j.ownCall(call, a)
	return Through(call, text), whole
}

func (j *Job) ownCall(call *snapshot.Call, a *commlib.Awaited) (text string, whole bool) {
	class := commlib.ClassOf(call.Name)
	switch {
	case (class == commlib.Send || class == commlib.Drain) && len(a.Sends) == 1:
		return j.arguments(call, "dest", a.Sends[0]), true
	case class == commlib.Receive && len(a.Receives) == 1:
		return j.arguments(call, "source", a.Receives[0]), true
	case len(a.Probes) == 1:
		return j.arguments(call, "source", a.Probes[0]), true
	case call.CommID != "" && (class.IsCollective() || class == commlib.OneSided):
		if commlib.CallOf(call.Name).OnHiddenComm() {
			if c := j.comms[call.CommID]; c != nil { // the library's own: its name would mean nothing
				return call.Name + " among " + Ranks(c.Members) + ordinal(call.Number), true
			}
		}
		return j.collective(call.Name, j.CommName(call.CommID, ""), call.Root, call.Number), true
	}
	return call.Name, a.Len() == len(a.Internal)
}

func (j *Job) arguments(call *snapshot.Call, role string, op *snapshot.Op) string {
	peer, tag := j.peer(op), j.tag(op)
	size := ""
	if role == "dest" {
		size = Bytes(op.Bytes) + ", "
	}
	return call.Name + "(" + role + "=" + peer + ", tag=" + tag + ", " + size + j.CommName(op.CommID, op.Comm) + ")"
}

// Requests lists, in at most limit lines and one more, what a call waits on.
func (j *Job) Requests(a *commlib.Awaited, limit int) []string {
	var lines []string
	listed := 0
	add := func(what string, ops []*snapshot.Op, list snapshot.List) {
		for len(ops) > 0 && len(lines) < limit {
			run := 1
			for run < len(ops) && alike(*ops[0], *ops[run]) {
				run++
			}
			lines, ops, listed = append(lines, what+j.Op(ops[0], list)+times(run)), ops[run:], listed+run
		}
	}
	lead := "waits for "
	if !a.All && a.Len() > 1 {
		lead = "may go on after "
	}
	add(lead+"a receive ", a.Receives, snapshot.ListReceives)
	add(lead+"a send ", a.Sends, snapshot.ListSends)
	add(lead+"a probe ", a.Probes, snapshot.ListReceives)
	for _, c := range a.Collectives[:min(len(a.Collectives), limit-len(lines))] {
		lines, listed = append(lines, lead+j.Collective(c)), listed+1
	}
	if more := a.Len() - len(a.Internal) - listed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %s more", Number(int64(more))))
	}
	return lines
}

// Thread says what a thread is doing and where in the program.
func (j *Job) Thread(r *snapshot.Rank, t *snapshot.Thread) snapshot.Evidence {
	if t.Call == nil || t.Call.Callback {
		f := j.ProgramFrame(t)
		return snapshot.Evidence{Text: j.Activity(r, t), File: f.File, Line: f.Line, Function: f.Function}
	}
	a := commlib.AwaitedBy(&r.Queues, t)
	e := snapshot.Evidence{File: t.Call.File, Line: t.Call.Line, Function: t.Call.Function}
	e.Text, _ = j.Call(t.Call, &a)
	if t.Call.Sampled {
		e.Text += " between sleeps"
	}
	if r.State == snapshot.StateStopped {
		e.Text = "stopped in " + e.Text
	}
	return e
}

// Rank says what a rank is doing and where: its first call, else its main thread.
func (j *Job) Rank(r *snapshot.Rank) snapshot.Evidence {
	if callers := commlib.Callers(r); len(callers) > 0 {
		return j.Thread(r, callers[0])
	}
	if len(r.Threads) > 0 {
		return j.Thread(r, &r.Threads[0])
	}
	return snapshot.Evidence{Text: j.Activity(r, &snapshot.Thread{Stack: -1, State: r.State})}
}
