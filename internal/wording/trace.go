package wording

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Data writes "3 x MPI_INT"; it is empty if the datatype is unknown.
func Data(count int64, datatype string) string {
	if datatype == "" && count == 0 {
		return ""
	} else if datatype == "" {
		return Count(int(count), "element")
	}
	return Number(count) + " x " + datatype
}

// Age writes "12s ago"; it is empty if the age is unknown.
func Age(millis int64) string {
	switch {
	case millis <= 0:
		return ""
	case millis < 1000:
		return "under 1s ago"
	}
	return (time.Duration(millis/1000) * time.Second).String() + " ago"
}

// Partitions writes "1 of 4 partitions ready"; it is empty for other operations.
func Partitions(op *snapshot.Op, list snapshot.List) string {
	switch {
	case op.Partitions == 0:
		return ""
	case list == snapshot.ListSends:
		return fmt.Sprintf("%d of %s ready", op.Ready, Count(int(op.Partitions), "partition"))
	}
	return Count(int(op.Partitions), "partition")
}

// Around puts text between two others, unless it is empty.
func Around(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}

// Aged returns a Job that gives the ages of traced operations too. They keep
// like ranks from folding.
func (j *Job) Aged() *Job {
	aged := *j
	aged.ages = true
	return &aged
}

// When writes ", 12s ago", if ages are wanted and this one is known.
func (j *Job) When(millis int64) string {
	if !j.ages {
		return ""
	}
	return Around(", ", Age(millis), "")
}

// Posted writes "at halo.c:88, 12s ago" after a comma, or as much as is known.
func (j *Job) Posted(p snapshot.Posting) string {
	return Around(", at ", Line(p.File, p.Line), "") + j.When(p.AgeMillis)
}

// collective writes "MPI_Bcast(root=1, MPI_COMM_WORLD), collective 7".
func (j *Job) collective(name, comm string, root *int, number int64) string {
	if root != nil {
		comm = "root=" + j.number(*root) + ", " + comm
	}
	return name + "(" + comm + ")" + ordinal(number)
}

func ordinal(number int64) string {
	if number == 0 {
		return ""
	}
	return ", collective " + Number(number)
}

func window(name, id string) string { return "window " + cmp.Or(name, id, "unknown") }

// Event writes a recorded call, without its place.
func (j *Job) Event(e *snapshot.Event) string {
	switch {
	case e.Send != nil:
		return e.Call + " " + j.Op(e.Send, snapshot.ListSends)
	case e.Receive != nil:
		return e.Call + " " + j.Op(e.Receive, snapshot.ListReceives)
	}
	comm := j.CommName(e.CommID, e.Comm)
	if call := commlib.CallOf(e.Call); (call.Object == commlib.Window && !call.MakesComm) || commlib.IsTransfer(e.Call) {
		comm = window(e.Comm, e.CommID)
	}
	return j.collective(e.Call, Around("", Data(e.Count, e.Datatype), ", ")+Around("", e.Operator, ", ")+comm, e.Root, e.Number)
}

// Epoch writes "an exclusive lock on rank 2 of window halo", without its place.
func (j *Job) Epoch(e *snapshot.Epoch) string {
	peers, of := Ranks(e.Peers), window(e.Window, e.WindowID)
	if e.Peers.IsZero() {
		peers = "unknown ranks"
	} else if e.Peers.Len() == 1 {
		peers = "rank " + j.number(e.Peers.Min())
	}
	text := e.Call + " on " + of
	switch {
	case e.Exclusive:
		text = "an exclusive lock on " + peers + " of " + of
	case e.Call == "MPI_Win_lock":
		text = "a shared lock on " + peers + " of " + of
	case e.Call == "MPI_Win_lock_all":
		text = "a shared lock on all ranks of " + of
	case e.Call == "MPI_Win_start":
		text = "access to " + peers + " of " + of
	case e.Call == "MPI_Win_post":
		text = of + " exposed to " + peers
	case e.Call == "MPI_Win_fence":
		text = "fence " + Number(e.Number) + " of " + of
	}
	if e.Opening {
		text += ", not yet granted"
	}
	return text
}

// Epochs writes a rank's open epochs, in at most limit lines and one more.
func (j *Job) Epochs(t *snapshot.Trace, limit int) (lines []string) {
	if t == nil {
		return nil
	}
	for i := range min(len(t.Epochs), limit) {
		lines = append(lines, "open epoch: "+j.Epoch(&t.Epochs[i])+j.Posted(t.Epochs[i].Posting))
	}
	if len(t.Epochs) > limit {
		lines = append(lines, "and "+Count(len(t.Epochs)-limit, "more epoch"))
	}
	return lines
}

// Traffic writes "2 messages to rank 1, tag 7, 4 bytes, MPI_COMM_WORLD".
func (j *Job) Traffic(t *snapshot.Traffic) string {
	return Count(int(t.Messages), "message") + " " +
		j.Op(&snapshot.Op{Comm: t.Comm, CommID: t.CommID, Peer: t.Peer, Tag: t.Tag, Bytes: t.Bytes}, snapshot.ListSends)
}
