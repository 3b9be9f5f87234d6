package parting

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/parting/statement"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// mostFindings are looked into.
	mostFindings = 2
	// mostRead bounds the ranks of a group whose values are read.
	mostRead = 8
)

// A branch can explain the findings of some kinds, and only a counter or an argument those of others.
var (
	byBranch = []snapshot.Kind{snapshot.CollectiveMismatch, snapshot.MissingParticipant, snapshot.Cycle}
	byValue  = []snapshot.Kind{snapshot.TagMismatch, snapshot.SourceMismatch, snapshot.CommMismatch, snapshot.StalledTransfer}
)

// Asker puts a question to its ranks, and returns the answers of those that have one.
type Asker func(Question) []Answer

// Sources say where the user's code is: as in package sources, the folders that it was compiled in, and where to find it now.
type Sources struct{ Own, Maps []string }

// inquiry is that into one finding.
type inquiry struct {
	source
	job     *snapshot.Job
	own     []string
	ask     Asker
	groups  []*group
	helpers map[string]Step
}

// Find gives the jobs of a diagnosed snapshot their Partings. The ranks' last look must be the snapshot's.
func Find(s *snapshot.Snapshot, where Sources, ask Asker) {
	if s.Verdict != snapshot.Deadlock && s.Verdict != snapshot.Stalled {
		return
	}
	for _, f := range s.Findings[:min(len(s.Findings), mostFindings)] {
		job := s.Job(f.Job)
		if job == nil || !slices.Contains(slices.Concat(byBranch, byValue), f.Kind) {
			continue
		}
		q := &inquiry{source: source{maps: where.Maps, files: map[string]*statement.File{}}, job: job, own: where.Own, ask: ask, helpers: map[string]Step{}}
		if p := q.into(f); p.Stray != nil || len(p.Branches)+len(p.Values) > 0 {
			job.Partings = append(job.Partings, p)
		}
	}
}

// places groups the ranks that wait in a library by the user's frames.
func places(job *snapshot.Job) (groups []*group) {
	index := map[string]*group{}
	for i, stack := range job.Stacks {
		if stack.Ranks.IsZero() {
			continue
		}
		r := job.At(stack.Ranks.Min())
		at := slices.IndexFunc(r.Threads, func(t snapshot.Thread) bool { return t.Call != nil })
		if at < 0 || r.Threads[at].Stack != i || r.Call.Callback {
			continue
		}
		g := &group{stack: slices.Clone(stack.Frames), call: r.Call.Name}
		slices.Reverse(g.stack)
		for _, f := range g.stack {
			if commlib.IsUsersLine(f) {
				g.frames = append(g.frames, snapshot.Frame{Function: f.Function, File: f.File, Line: f.Line})
			}
		}
		// One line may have made several calls by way of a library, or have jumped to either of two.
		key := fmt.Sprint(g.frames)
		if at := commlib.UserFrame(stack.Frames); at > 0 && stack.Frames[at].Module != "python" && stack.Frames[at-1].Origin != snapshot.OriginProgram {
			key += g.call
		}
		g.stack = append(g.stack, snapshot.Frame{Function: g.call})
		if index[key] == nil && (g.frames != nil || r.ScriptEnded) {
			index[key], groups = g, append(groups, g)
		}
		if g = index[key]; g != nil {
			g.ranks = g.ranks.Union(stack.Ranks)
		}
	}
	return groups
}

// spread returns a few of some ranks, from all over them.
func spread(ranks snapshot.RankSet) snapshot.RankSet {
	var chosen []int
	i, total := 0, ranks.Len()
	for rank := range ranks.All() {
		if i*mostRead >= len(chosen)*total {
			chosen = append(chosen, rank)
		}
		i++
	}
	return snapshot.NewRankSet(chosen...)
}

// into compares the smallest group with a rank at the root of a finding, and the largest other one that it speaks of.
func (q *inquiry) into(f snapshot.Finding) snapshot.Parting {
	roots, named := snapshot.NewRankSet(f.Ranks...), snapshot.RankSet{}
	for _, e := range f.Evidence {
		if e.Job == "" {
			named = named.Union(e.Ranks)
		}
	}
	q.groups = slices.DeleteFunc(places(q.job), func(g *group) bool { return g.ranks.Intersect(named.Union(roots)).IsZero() })
	slices.SortStableFunc(q.groups, func(g, h *group) int {
		return cmp.Or(cmp.Compare(g.ranks.Len(), h.ranks.Len()), cmp.Compare(g.ranks.Min(), h.ranks.Min()))
	})
	at := slices.IndexFunc(q.groups, func(g *group) bool { return !g.ranks.Intersect(roots).IsZero() })
	if at < 0 {
		return snapshot.Parting{}
	}
	odd := q.groups[at]
	odd.sample = spread(odd.ranks.Intersect(roots)).Union(spread(odd.ranks.Minus(roots)))
	for _, g := range q.groups {
		q.stacks = append(q.stacks, g.stack)
	}
	for _, rest := range slices.Backward(q.groups) {
		if rest != odd && slices.Contains(byBranch, f.Kind) && !f.NoBranch {
			rest.sample = spread(rest.ranks).Union(spread(rest.ranks.Intersect(roots)))
			if p := q.compare(odd, rest, roots); p.Stray != nil || p.Branches != nil {
				return p
			}
			break
		}
	}
	p := snapshot.Parting{Ranks: odd.ranks}
	if len(q.groups) > 1 {
		return p
	}
	if route := q.route(Question{}, odd.sample.Min()); route != nil {
		odd.frames = route.frames()
		p.Values = q.differences(odd, route)
	}
	return p
}

func (q *inquiry) route(about Question, rank int) Route {
	about.Job, about.Ranks, about.Own = q.job.ID, snapshot.NewRankSet(rank), q.own
	for _, answer := range q.ask(about) {
		maps.Copy(q.helpers, answer.Helpers)
		return answer.Route
	}
	return nil
}

// compare finds the branches between two groups.
func (q *inquiry) compare(odd, rest *group, roots snapshot.RankSet) snapshot.Parting {
	p := snapshot.Parting{Ranks: odd.ranks, Others: rest.ranks}
	groups := [2]*group{odd, rest}
	ranks := [2]int{odd.sample.Intersect(roots).Min(), rest.sample.Min()}
	var when Question
	var t turn
	for _, partner := range rest.sample.Slice() {
		if t = firstStray(q.job, [2]int{ranks[0], partner}); t.events[0] != nil {
			ranks[1], p.Stray = partner, t.stray(groups[t.late].ranks)
			when = Question{CommID: t.events[0].CommID, Number: t.events[0].Number}
			break
		}
	}
	routes := [2]Route{q.route(when, ranks[0]), q.route(when, ranks[1])}
	if p.Stray != nil {
		q.correctLine(&p.Stray.Caller, routes[t.late].frames())
	}
	routes[0], routes[1] = routes[0].completedBy(routes[1], odd.call), routes[1].completedBy(routes[0], rest.call)
	for side, route := range routes {
		if route == nil && (groups[side].frames != nil || p.Stray != nil) {
			return p
		} else if p.Stray == nil {
			groups[side].frames = route.frames() // with those that tail calls have lost
		}
	}
	g := newGraph(routes, q.helpers)
	if g == nil {
		return p
	}
	s := newSearch(g, q.locate)
	forks := s.direct()
	if p.Stray == nil {
		forks = slices.Concat(forks, s.shifting(), s.withholding(0), s.withholding(1))
	}
	if g.isSpent() {
		return p
	}
	chosen := q.choose(s, forks, groups, roots)
	if chosen == nil && (forks == nil || p.Stray != nil) {
		chosen = q.choose(s, s.distant(), groups, roots)
	}
	for _, c := range chosen {
		b := q.branch(c.frame())
		b.Effect, b.Ranks, b.Values = c.effect, groups[c.side].ranks, c.values
		if c.effect == snapshot.Withholds && c.values != nil {
			b.Ranks = c.values[0].OddRanks()
		} else if !c.skippers.IsZero() {
			b.Ranks = c.skippers
		}
		for i := range b.Values {
			b.Values[i].MayHaveChanged = b.Values[i].MayHaveChanged || p.Stray != nil
		}
		p.Branches = append(p.Branches, b)
	}
	return p
}

func (q *inquiry) choose(s *search, forks []fork, groups [2]*group, roots snapshot.RankSet) []*candidate {
	suspects, awaited := groups[0].sample.Intersect(roots), groups[1].sample.Intersect(roots)
	var candidates []*candidate
	var quantities []*quantity
	forks = distinct(forks)
	for i := range forks[:min(len(forks), mostForks)] {
		c := q.candidate(s, &forks[i])
		candidates, quantities = append(candidates, c), append(quantities, c.quantities()...)
	}
	q.read(quantities, groups[:]...)
	for _, c := range candidates {
		odd, rest := suspects, groups[1].sample
		// A rank that has withheld a message is compared with those that have come as far as it.
		if peers := groups[0].sample.Minus(suspects); c.effect == snapshot.Withholds && c.side == 0 && !peers.IsZero() {
			rest, c.amongPeers = peers, true
		} else if c.effect == snapshot.Withholds && c.side == 1 {
			odd, rest = rest, odd
		}
		c.weigh(odd, rest)
		// Ranks that are past an exchange may have made it. Only those that are awaited need have skipped it.
		if c.weight < divides && c.effect == snapshot.Skips && c.side == 1 && isMessage(s.calls[0]) && !awaited.IsZero() && !awaited.Equal(rest) {
			again := *c
			again.weight, again.values, again.skippers = ruledOut, nil, awaited
			if again.weigh(awaited, odd.Union(rest.Minus(awaited))); again.weight == divides {
				*c = again
			}
		}
		slog.Debug("weighed a branch", "file", c.frame().File, "line", c.frame().Line, "effect", c.effect, "divides_work", c.dividesWork, "weight", c.weight)
	}
	return likeliest(candidates)
}
