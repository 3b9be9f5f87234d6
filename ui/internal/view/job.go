// Package view arranges a snapshot for showing, whatever the medium: ranks by
// state, the merged stack tree, and a wait-for graph small enough to draw. It
// does not escape the snapshot's strings.
package view

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
)

// Job is one job of a snapshot, with its findings.
type Job struct {
	*wording.Job
	Findings []snapshot.Finding
	// Roots are the ranks that the findings blame.
	Roots snapshot.RankSet
}

// Jobs arranges each of a snapshot's jobs.
func Jobs(s *snapshot.Snapshot) []*Job {
	jobs := make([]*Job, len(s.Jobs))
	for i := range s.Jobs {
		j := &Job{Job: wording.NewJob(&s.Jobs[i])}
		var roots []int
		for _, f := range s.Findings {
			if f.Job == j.ID {
				j.Findings, roots = append(j.Findings, f), append(roots, f.Ranks...)
			}
		}
		j.Roots, jobs[i] = snapshot.NewRankSet(roots...), j
	}
	return jobs
}

// All returns all the job's ranks.
func (j *Job) All() snapshot.RankSet { return snapshot.RankRange(0, j.Len()) }

// Headline writes "4 ranks, Open MPI 5.0.11 on UCX".
func (j *Job) Headline() string {
	engines, hosts := map[string]bool{}, map[string]bool{}
	for c := range j.Table().Classes() {
		engines[strings.Replace(c.Queues.Engine, "ucx", "UCX", 1)] = true
	}
	for host := range j.Table().Hosts() {
		hosts[host] = true
	}
	delete(engines, "")
	maps.DeleteFunc(engines, func(engine string, _ bool) bool { return strings.HasPrefix(j.MPI, engine+" ") }) // NCCL alone
	delete(hosts, "")
	text := wording.Count(j.Len(), "rank")
	if len(hosts) > 1 {
		text += " on " + wording.Count(len(hosts), "host")
	}
	if j.MPI != "" {
		text += ", " + j.MPI
		if len(engines) > 0 {
			text += " on " + wording.List(slices.Sorted(maps.Keys(engines)), 3)
		}
	}
	return text
}

// Doing says, after a semicolon, what the ranks of a running job do if none is in MPI.
func Doing(s *snapshot.Snapshot, jobs []*Job) string {
	if s.Verdict != snapshot.Running || len(jobs) != 1 || IsProfile(s) {
		return ""
	}
	j, ranks := jobs[0], map[string][]int{}
	entries := j.Reader()
	for i := range j.Len() {
		r := entries.Borrow(i)
		if j.State(i) != Outside || len(r.Threads) == 0 {
			return ""
		}
		activity := "waiting outside " + commlib.TermsOf(j.Job.Job).Name
		if t := &r.Threads[0]; commlib.DeviceOf(j.Frames(t)) != "" {
			activity = "waiting in " + commlib.DeviceOf(j.Frames(t))
		} else if t.SleepMillis > 0 {
			activity = "sleeping"
		} else if t.State == snapshot.StateRunning {
			activity = "computing"
		}
		ranks[activity] = append(ranks[activity], i)
	}
	var parts []string
	for _, activity := range slices.Sorted(maps.Keys(ranks)) {
		parts = append(parts, "; "+wording.Ranks(snapshot.NewRankSet(ranks[activity]...))+" "+activity)
	}
	return strings.Join(parts, "")
}

// Headline says what a snapshot is of.
func Headline(jobs []*Job) string {
	sampled := wording.Around(", sampled for ", sampledFor(jobs), "")
	if len(jobs) == 1 {
		return jobs[0].Headline() + sampled
	}
	ranks := 0
	for _, j := range jobs {
		ranks += j.Len()
	}
	return wording.Count(len(jobs), "job") + ", " + wording.Count(ranks, "rank") + sampled
}

// Explain says what a verdict without findings means.
func Explain(s *snapshot.Snapshot) string {
	switch {
	case len(s.Findings) > 0:
		return ""
	case s.Verdict == snapshot.Running && len(s.Doubts) > 0:
		return "The job's command was still running, but pdbg saw no live rank of it."
	case s.Verdict == snapshot.Running && IsProfile(s) && len(s.Warnings) > 0:
		return ""
	case s.Verdict == snapshot.Running && IsProfile(s):
		return "No rank was seen to hold the others up."
	case s.Verdict == snapshot.Running:
		return "No hang was seen: the job made progress, or no rank that could be read waits for another. If it is slow, `pdbg profile` says who holds it up."
	case s.Verdict == snapshot.Finished:
		return "The job exited by itself."
	case s.Verdict == snapshot.Stalled:
		return "Ranks wait in their library, but nothing was found that holds them up."
	}
	return ""
}

// State is the colour of a rank on a map. Where one cell stands for several
// ranks, it shows the lowest of their states.
type State uint8

// The states.
const (
	Root State = iota
	Unread
	Stopped
	Outside
	PointToPoint
	InCollective
	Lifecycle
	Exited
	States // their number
)

func (s State) String() string {
	return [...]string{"root cause", "not read", "stopped", "not communicating", "point-to-point", "collective", "start-up or shut-down", "exited"}[s]
}

// State returns a rank's state.
func (j *Job) State(rank int) State {
	switch r := j.Class(rank); {
	case j.Roots.Contains(rank):
		return Root
	case r.State == snapshot.StateExited:
		return Exited
	case r.State == snapshot.StateStopped:
		return Stopped
	case r.Unread:
		return Unread
	case r.Call == nil:
		return Outside
	default:
		class := commlib.ClassOf(r.Call.Name)
		if class == commlib.Init || class == commlib.Finalize {
			return Lifecycle
		} else if class.IsCollective() {
			return InCollective
		}
		return PointToPoint
	}
}

// Site is ranks that are in the same function at the same line.
type Site struct {
	Ranks snapshot.RankSet
	// What is the MPI function, or what the ranks do instead.
	What string
	// Line is like "main.c:140", or else the program's function.
	Line string
}

// SiteOf returns where one rank is, without Ranks.
func (j *Job) SiteOf(rank int) (what, line string) { return j.SiteFinder()(rank) }

// SiteFinder returns a SiteOf that is quick for many ranks, and not safe for concurrent use.
func (j *Job) SiteFinder() func(rank int) (what, line string) {
	entries := j.Reader()
	var last *classes.Call
	var inCall Site
	return func(rank int) (what, line string) {
		class := j.Class(rank)
		if c := class.Call; c != nil && !c.Callback && class.State != snapshot.StateStopped {
			if c != last {
				last, inCall = c, Site{What: wording.Through(&snapshot.Call{Name: c.Name, Via: c.Via}, c.Name), Line: lineOrFunction(c.File, c.Line, c.Function)}
			}
			return inCall.What, inCall.Line
		}
		e := j.Rank(entries.Borrow(rank))
		return e.Text, lineOrFunction(e.File, e.Line, e.Function)
	}
}

// Source returns the place in the program where a rank is, with the file's
// whole name; a zero frame if there is no such rank.
func (j *Job) Source(rank int) snapshot.Frame {
	if rank < 0 || rank >= j.Len() {
		return snapshot.Frame{}
	}
	r := j.At(rank)
	e := j.Rank(r)
	// Prefer a finding's evidence: it names the thread that crashed or blocks others.
	for _, f := range j.Findings {
		if i := slices.IndexFunc(f.Evidence, func(e snapshot.Evidence) bool { return e.File != "" && e.Job == "" && e.Ranks.Contains(rank) }); i >= 0 {
			e = f.Evidence[i]
			break
		}
	}
	for i := range r.Threads {
		for _, f := range j.Frames(&r.Threads[i]) {
			if f.Line == e.Line && f.File != "" && path.Base(f.File) == e.File {
				return f
			}
		}
	}
	frame := snapshot.Frame{Function: e.Function, File: e.File, Line: e.Line}
	if r.Call != nil && r.Call.File == e.File {
		frame.File = cmp.Or(r.Call.Path, e.File)
	}
	return frame
}

func lineOrFunction(file string, line int, function string) string {
	if file == "" {
		return wording.Name(function)
	}
	return wording.Line(file, line)
}

// Sites groups ranks by where they are, in the order of their lowest ranks.
func (j *Job) Sites(ranks snapshot.RankSet) []Site {
	var sites []Site
	var members [][]int
	index, siteOf := map[[2]string]int{}, j.SiteFinder()
	for rank := range ranks.Intersect(j.All()).All() {
		what, line := siteOf(rank)
		i, seen := index[[2]string{what, line}]
		if !seen {
			i, index[[2]string{what, line}] = len(sites), len(sites)
			sites, members = append(sites, Site{What: what, Line: line}), append(members, nil)
		}
		members[i] = append(members[i], rank)
	}
	for i := range sites {
		sites[i].Ranks = snapshot.NewRankSet(members[i]...)
	}
	return sites
}

// OtherWaiters groups the ranks that wait on a finding's ranks and are not in its
// evidence, the largest group first.
func (j *Job) OtherWaiters(f snapshot.Finding) []Site {
	ranks := f.Waiting
	for _, e := range f.Evidence {
		if e.Job == "" {
			ranks = ranks.Minus(e.Ranks)
		}
	}
	sites := j.Sites(ranks)
	slices.SortStableFunc(sites, func(a, b Site) int { return b.Ranks.Len() - a.Ranks.Len() })
	return sites
}

// Gap is something that could not be read of some ranks.
type Gap struct {
	Ranks snapshot.RankSet
	Text  string
}

// Gaps lists the ranks' errors and the notes on their queues.
func (j *Job) Gaps() []Gap {
	var gaps []Gap
	members := map[string][]int{}
	note := func(rank int, text string) {
		if members[text] == nil {
			gaps = append(gaps, Gap{Text: text})
		}
		members[text] = append(members[text], rank)
	}
	for i := range j.Len() {
		switch r := j.Class(i); {
		case r.State == snapshot.StateExited:
		case r.Error != "":
			note(i, r.Error)
		case r.Queues.Coverage != snapshot.CoverageComplete && r.Queues.Note != "":
			note(i, "queues: "+r.Queues.Note)
		}
	}
	for i := range gaps {
		gaps[i].Ranks = snapshot.NewRankSet(members[gaps[i].Text]...)
	}
	return gaps
}

// MostMemory returns up to n ranks that have a memory history, those that
// ever held the most first.
func (j *Job) MostMemory(n int) []int {
	var ranks []int
	most, entries := make([]uint64, j.Len()), j.Reader()
	for i := range j.Len() {
		for _, m := range entries.BorrowMemory(i) {
			most[i] = max(most[i], m.RSS)
		}
		if j.Class(i).HasMemory {
			ranks = append(ranks, i)
		}
	}
	slices.SortFunc(ranks, func(a, b int) int { return cmp.Or(cmp.Compare(most[b], most[a]), a-b) })
	return ranks[:min(n, len(ranks))]
}

// SpansJobs reports whether a finding is about several jobs, and so names them itself.
func SpansJobs(f snapshot.Finding) bool {
	return slices.ContainsFunc(f.Evidence, func(e snapshot.Evidence) bool { return e.Job != "" })
}
