package tui

import (
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// mostBoxes bounds the boxes of the wait-for graph.
const mostBoxes = 24

// model is a snapshot with everything worked out that takes time in
// proportion to the number of ranks. It is made in the background.
type model struct {
	snapshot *snapshot.Snapshot
	views    []*view.Job
	jobs     []*jobModel
	// preliminary is set for the first look at a live job, which has no verdict yet.
	preliminary bool
}

type jobModel struct {
	*view.Job
	headline string
	states   []view.State
	// site gives each rank's index into sites.
	site  []int
	sites []view.Site
	// own and whole are the stack trees without and with the libraries' frames.
	own, whole []*view.StackNode
	graph      view.Graph
	entries    listing
	mostMemory []int
	// debugged is set if pdbg's debugger holds some rank.
	allStopped, debugged bool
	// moved are the ranks that changed since the look before, if compared.
	moved    snapshot.RankSet
	compared bool
}

// newModel arranges a snapshot. before, the model of the last look, may be nil.
func newModel(s *snapshot.Snapshot, before *model) *model {
	m := &model{snapshot: s, views: view.Jobs(s)}
	for _, v := range m.views {
		j := &jobModel{
			Job: v, headline: v.Headline(), site: make([]int, v.Len()), sites: v.Sites(v.All()),
			own: v.Tree(false), whole: v.Tree(true), graph: v.Graph(mostBoxes), entries: list(v, &filter{}), mostMemory: v.MostMemory(v.Len()),
		}
		j.allStopped = !classes.Any(v.Job.Job, func(r *classes.Class) bool { return r.State != snapshot.StateStopped })
		stopped := classes.TableOf(v.Job.Job).Where(func(r *classes.Class) bool { return r.State == snapshot.StateStopped })
		j.debugged = !stopped.IsZero() && v.Job.Job.At(stopped.Min()).Debugged
		for rank := range v.Len() {
			j.states = append(j.states, v.State(rank))
		}
		for i, site := range j.sites {
			for rank := range site.Ranks.All() {
				j.site[rank] = i
			}
		}
		if before != nil {
			if i := slices.IndexFunc(before.views, func(old *view.Job) bool { return old.ID == v.ID }); i >= 0 {
				changed := v.Changed(before.views[i])
				j.moved, j.compared = changed[view.Moved].Union(changed[view.Advanced]), true
			}
		}
		m.jobs = append(m.jobs, j)
	}
	return m
}
