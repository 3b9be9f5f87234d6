package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
)

// mostIndented bounds the entries of a snapshot that is indented. That would double a large
// one, which no person reads.
const mostIndented = 20000

// Write writes the snapshot as JSON. Ranks that are held as classes are listed like any others.
func (s *Snapshot) Write(w io.Writer) error {
	if s.entries() >= mostIndented {
		out := newStreamWriter(w)
		out.snapshot(s)
		return out.finish()
	}
	listed := *s
	listed.Jobs = slices.Clone(s.Jobs)
	for i := range listed.Jobs {
		listed.Jobs[i].Expand()
	}
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(&listed)
}

// entries weighs a snapshot by its ranks and operations, up to mostIndented.
func (s *Snapshot) entries() (n int) {
	for i := range s.Jobs {
		job := &s.Jobs[i]
		n += 10 * job.Len()
		for rank := 0; rank < job.Len() && n < mostIndented; rank++ {
			q := &job.At(rank).Queues
			n += len(q.Sends) + len(q.Receives) + len(q.Unexpected)
		}
	}
	return n
}

// streamWriter writes a snapshot rank by rank, since encoding/json keeps all of a value in memory.
type streamWriter struct {
	out     *bufio.Writer
	piece   bytes.Buffer
	encoder *json.Encoder
	err     error
}

// omitted hides the field of an embedded struct that has the same name in JSON.
type omitted *struct{}

func newStreamWriter(w io.Writer) *streamWriter {
	p := &streamWriter{out: bufio.NewWriterSize(w, 64<<10)}
	p.encoder = json.NewEncoder(&p.piece)
	p.encoder.SetEscapeHTML(false)
	return p
}

func (p *streamWriter) snapshot(s *Snapshot) {
	p.open(struct {
		*Snapshot
		Jobs omitted `json:"jobs,omitempty"`
	}{Snapshot: s}, "jobs")
	p.list(len(s.Jobs), func(i int) { p.job(&s.Jobs[i]) })
	p.text("}\n")
}

func (p *streamWriter) job(j *Job) {
	p.open(struct {
		*Job
		Ranks   omitted `json:"ranks,omitempty"`
		Waits   omitted `json:"waits,omitempty"`
		Earlier omitted `json:"earlier,omitempty"`
	}{Job: j}, "ranks")
	p.list(j.Len(), func(rank int) { p.value(j.At(rank), "\n") })
	if len(j.Waits) > 0 {
		p.text(`,"waits":`)
		p.list(len(j.Waits), func(i int) { p.value(&j.Waits[i], "\n") })
	}
	if e := j.Earlier; e != nil {
		p.text(`,"earlier":`)
		p.open(struct {
			*EarlierLook
			Ranks omitted `json:"ranks,omitempty"`
		}{EarlierLook: e}, "ranks")
		n := len(e.Ranks)
		if e.Classes != nil {
			n = j.Len()
		}
		p.list(n, func(rank int) { p.value(e.At(rank), "\n") })
		p.text("}")
	}
	p.text("}")
}

// open writes an object without its end, and the name of one more member.
func (p *streamWriter) open(object any, next string) {
	if p.value(object, "}\n"); p.piece.Len() > len("{}\n") {
		p.text(",")
	}
	p.text(`"` + next + `":`)
}

func (p *streamWriter) list(n int, element func(int)) {
	p.text("[")
	for i := 0; i < n && p.err == nil; i++ {
		if i > 0 {
			p.text(",")
		}
		element(i)
	}
	p.text("]")
}

// value writes a value, less the given end.
func (p *streamWriter) value(v any, end string) {
	p.piece.Reset()
	if p.err == nil {
		p.err = p.encoder.Encode(v)
	}
	if p.err == nil {
		_, p.err = p.out.Write(bytes.TrimSuffix(p.piece.Bytes(), []byte(end)))
	}
}

func (p *streamWriter) text(s string) {
	if p.err == nil {
		_, p.err = p.out.WriteString(s)
	}
}

func (p *streamWriter) finish() error {
	if p.err != nil {
		return p.err
	}
	return p.out.Flush()
}
