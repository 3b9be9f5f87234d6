package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

const (
	mostFindings = 4
	mostSites    = 3
	mostNotes    = 4
)

// Report lays out the whole text report.
func Report(s *snapshot.Snapshot, o Options) *Doc {
	d, jobs := New(o), view.Jobs(s)
	d.Add(S(VerdictStyle(s.Verdict), strings.ToUpper(string(s.Verdict))), S(Plain, "  "+view.Headline(jobs)+view.Doing(s, jobs)+halted(s)))
	d.Diagnosis(s, jobs)
	for _, j := range jobs {
		d.Gap()
		if len(jobs) > 1 {
			d.Add(S(Strong, "Job "+j.ID), S(Plain, "  "+strings.TrimPrefix(j.Command+", "+j.Headline(), ", ")))
			d.Gap()
		}
		if j.Profile != nil {
			d.Shares(j)
			d.Gap()
		}
		if j.Profile != nil && s.Verdict == snapshot.Running && !o.Verbose { // where the ranks were at one instant says little
			d.Gaps(j)
			continue
		}
		if classes.Any(j.Job.Job, func(r *classes.Class) bool { return r.State != snapshot.StateExited }) {
			d.Add(S(Strong, "Ranks"))
			d.Ranks(j, j.All())
		}
		d.Trace(j)
		d.Gaps(j)
		if tree := j.Tree(o.Verbose); len(tree) > 0 {
			d.Gap()
			d.Add(S(Strong, "Stacks"))
			d.Stacks(j, tree)
		}
		if o.Verbose {
			d.Gap()
			d.Add(S(Strong, "Communicators"))
			d.Comms(j)
			d.Gap()
			d.Add(S(Strong, "Processes"))
			d.processes(j)
		}
	}
	for n := len(d.Lines); n > 0 && len(d.Lines[n-1].Spans) == 0; n-- {
		d.Lines = d.Lines[:n-1]
	}
	return d
}

// halted keeps the first line about a job that runs from hiding that some of its ranks do not.
func halted(s *snapshot.Snapshot) string {
	if s.Verdict != snapshot.Running || len(s.Findings) == 0 || s.Findings[0].Kind != snapshot.Straggler {
		return ""
	}
	f := s.Findings[0]
	text := "; " + wording.Ranks(snapshot.NewRankSet(f.Ranks...)) + " cannot run"
	if job := s.Job(f.Job); job != nil && len(f.Ranks) == 1 && f.Ranks[0] >= 0 && f.Ranks[0] < job.Len() {
		text += fmt.Sprintf(" (pid %d on %s)", job.At(f.Ranks[0]).PID, job.At(f.Ranks[0]).Host)
	}
	return text
}

// Diagnosis adds the findings, the doubts and the warnings.
func (d *Doc) Diagnosis(s *snapshot.Snapshot, jobs []*view.Job) {
	if text := view.Explain(s); text != "" {
		d.Gap()
		d.Prose(Plain, "", text)
	}
	if s.ExitStatus != nil && *s.ExitStatus != 0 {
		d.Add(S(Plain, fmt.Sprintf("The launcher's exit status was %d.", *s.ExitStatus)))
	}
	warnings := s.Warnings
	if len(warnings) > 0 && warnings[0].Kind == snapshot.StoppedFirst {
		d.Gap()
		d.Prose(Strong, "", warnings[0].Summary)
		warnings = warnings[1:]
	}
	d.findings(s.Findings, jobs, "", "finding")
	for i := range s.Jobs {
		d.locals(s.Jobs[i].Failure)
	}
	if len(s.Doubts) > 0 {
		d.Gap()
		d.Add(S(Warn, "Not a proven deadlock:"))
		d.notes(s.Doubts)
	}
	if len(s.Assumptions) > 0 {
		d.Gap()
		d.Add(S(Plain, "The proof assumes:"))
		d.notes(s.Assumptions)
	}
	d.findings(warnings, jobs, "Warning: ", "warning")
}

func (d *Doc) findings(findings []snapshot.Finding, jobs []*view.Job, lead, noun string) {
	shown := d.limit(len(findings), mostFindings)
	for _, f := range findings[:shown] {
		d.Gap()
		if isHeadline(f) {
			d.Finding(f, jobs, "")
		} else {
			d.Finding(f, jobs, lead)
		}
	}
	if shown < len(findings) {
		d.Gap()
		d.more("", len(findings)-shown, noun)
	}
}

// more says how much was left out.
func (d *Doc) more(indent string, n int, noun string) {
	d.Add(S(Faint, indent+"... and "+wording.Count(n, "more "+noun)+" (--verbose shows all)"))
}

func (d *Doc) notes(notes []string) {
	shown := d.limit(len(notes), mostNotes)
	for _, note := range notes[:shown] {
		d.Prose(Plain, "  - ", note)
	}
	if shown < len(notes) {
		d.more("  ", len(notes)-shown, "note")
	}
}

// Finding adds one finding, with lead before its summary.
func (d *Doc) Finding(f snapshot.Finding, jobs []*view.Job, lead string) {
	d.job = f.Job
	i := slices.IndexFunc(jobs, func(j *view.Job) bool { return j.ID == f.Job })
	if len(jobs) > 1 && i >= 0 && !view.SpansJobs(f) {
		lead += "In " + wording.JobName(jobs[i].Job.Job) + ": "
	}
	first := len(d.Lines)
	d.Prose(Strong, "", lead+f.Summary)
	// The summary leads to the first rank of the evidence: the one to look at.
	d.Lines[first].Ranks = snapshot.NewRankSet(f.Ranks...)
	if len(f.Evidence) > 0 {
		d.Lines[first].Ranks = f.Evidence[0].Ranks
	}
	if f.Branch != nil {
		d.Lines[first].Frame = new(f.Branch.Frame())
	}
	d.parting(f)
	d.rows(f.Evidence)
	if f.Advice != "" {
		d.Prose(Plain, "  ", f.Advice)
	}
	for _, other := range f.Alternatives {
		d.Prose(Faint, "  ", "Or: "+other.Summary)
	}
	if i < 0 {
		return
	}
	sites := jobs[i].OtherWaiters(f)
	if len(sites) == 0 {
		return
	}
	d.Gap()
	label := "Waiting on them: "
	if slices.Contains([]snapshot.Kind{snapshot.Crash, snapshot.Abort, snapshot.Killed}, f.Kind) {
		label = "At that moment: "
	}
	shown := d.limit(len(sites), mostSites)
	for _, site := range sites[:shown] {
		what := site.What
		if strings.HasPrefix(what, "MPI_") || strings.Contains(what, " -> ") {
			what = "in " + what
		}
		d.About(site.Ranks, S(Plain, label+d.ranks(site.Ranks)+" "+what+"   "), S(Place, site.Line))
		label = Spaces(len(label))
	}
	if shown < len(sites) {
		d.more(label, len(sites)-shown, "place")
	}
}

// ranks writes a rank set, whole if the report is verbose.
func (d *Doc) ranks(s snapshot.RankSet) string {
	if d.Verbose && !s.IsZero() {
		return wording.Agree(s, "rank ", "ranks ") + s.String()
	}
	return wording.Ranks(s)
}

// rows adds a table of ranks, what they do and where, with details below each.
func (d *Doc) rows(rows []snapshot.Evidence) {
	const widestLabel, widestText = 20, 60
	labels, texts := 0, 0
	for _, row := range rows {
		if w := Width(d.ranks(row.Ranks)); w <= widestLabel {
			labels = max(labels, w)
		}
		if w := Width(row.Text); w <= widestText {
			texts = max(texts, w)
		}
	}
	labels = max(labels, len("rank 0"))
	indent, own := Spaces(labels+4), d.job
	defer func() { d.job = own }()
	for _, row := range rows {
		if job := cmp.Or(row.Job, own); job != d.job {
			d.job = job
			d.Add(S(Faint, "  in job "+job+":"))
		}
		label, place := "  "+Pad(d.ranks(row.Ranks), labels)+"  ", wording.Place(row.File, row.Line, row.Function)
		text := Pad(row.Text, min(texts, d.Width-Width(label)-Width(place)-3)) + "   "
		aside := S(Plain, wording.Around("      ", row.Aside, ""))
		if place == "" || Width(label+text+place) <= d.Width {
			d.About(row.Ranks, S(Plain, label+text), S(Place, place), aside)
		} else {
			d.About(row.Ranks, S(Plain, label+row.Text))
			lead := "at "
			if row.File == "" {
				lead = "" // the place is "in" a function
			}
			d.Add(S(Plain, indent+lead), S(Place, place), aside)
		}
		for _, detail := range row.Details {
			d.detail(indent, detail)
		}
	}
}

func (d *Doc) detail(indent, text string) {
	if before, after, found := strings.Cut(text, "  "+wording.Unknown); found {
		d.Add(S(Plain, indent+before+"  "), S(Warn, wording.Unknown), S(Plain, after))
	} else if Width(indent+text) > d.Width && !strings.Contains(text, "  ") {
		d.Prose(Plain, indent, text)
	} else {
		d.Add(S(Plain, indent+text))
	}
}
