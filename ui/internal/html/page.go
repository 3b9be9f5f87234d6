// Package html writes the HTML report: one file that loads nothing else.
package html

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

type page struct {
	Verdict, Headline, Explanation, Taken, Tool string
	Findings, Warnings                          []finding
	Doubts, Assumptions                         []string
	Jobs                                        []job
	Style                                       template.CSS
	Script                                      template.HTML
	// ScriptHash lets the page's policy allow that script and no other.
	ScriptHash string
}

type finding struct {
	snapshot.Finding
	Label string
	// In is the job, if there are several.
	In          string
	Waiters     []view.Site
	Sources     []excerpt
	Forks       []wording.Fork
	Differences []string
}

type job struct {
	*view.Job
	Drawing    drawing
	Chart      *chart
	Own, Whole []branch
	Data       jobData
	Ticket     ticket
	// Time is nil unless the job was sampled.
	Time *profile
	// Started and Past are empty without --trace.
	Started, Past []snapshot.Evidence
}

// branch is a run of frames down to where the ranks' stacks diverge.
type branch struct {
	Frames   []*view.StackNode
	Branches []branch
}

// Write writes the page.
func Write(w io.Writer, s *snapshot.Snapshot, sourceMap []string) error {
	jobs := view.Jobs(s)
	sum := sha256.Sum256([]byte(script))
	p := page{
		Verdict: string(s.Verdict), Headline: view.Headline(jobs), Explanation: view.Explain(s), Tool: s.Tool, Doubts: s.Doubts, Assumptions: s.Assumptions,
		Findings: findings(s.Findings, jobs, sourceMap), Warnings: findings(s.Warnings, jobs, sourceMap),
		Style: template.CSS(style), Script: template.HTML("<script>" + script + "</script>"), ScriptHash: base64.StdEncoding.EncodeToString(sum[:]),
	}
	if !s.Taken.IsZero() {
		p.Taken = s.Taken.Format("2006-01-02 15:04:05 MST")
	}
	for _, j := range jobs {
		p.Jobs = append(p.Jobs, job{j, draw(j.Graph(mostBoxes)), memoryChart(j), branches(j.Tree(false)), branches(j.Tree(true)), newJobData(j), newTicket(j), newProfile(s, j), started(j), past(j)})
	}
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"safe": safetext.Line, "ranks": wording.Ranks, "place": wording.Place, "line": wording.Line, "function": wording.Function, "certainty": view.Certainty,
	}).Parse(markup)).Execute(w, p)
}

func findings(list []snapshot.Finding, jobs []*view.Job, sourceMap []string) []finding {
	var out []finding
	for _, f := range list {
		shown := finding{Finding: f, Label: string(f.Kind), Sources: excerpts(f, jobs, sourceMap), Forks: wording.Forks(f), Differences: wording.Differences(f.Values)}
		if i := slices.IndexFunc(jobs, func(j *view.Job) bool { return j.ID == f.Job }); i >= 0 {
			shown.Waiters = jobs[i].OtherWaiters(f)
		}
		if len(jobs) > 1 && !view.SpansJobs(f) {
			shown.In = f.Job
		}
		out = append(out, shown)
	}
	return out
}

func branches(nodes []*view.StackNode) []branch {
	var out []branch
	for _, n := range nodes {
		b := branch{Frames: []*view.StackNode{n}}
		for len(n.Callees) == 1 && n.Callees[0].Ranks.Equal(n.Ranks) {
			n = n.Callees[0]
			b.Frames = append(b.Frames, n)
		}
		b.Branches = branches(n.Callees)
		out = append(out, b)
	}
	return out
}
