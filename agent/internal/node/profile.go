package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/sampling"
	"github.com/pdbg/pdbg/snapshot"
)

// profiling is what a node keeps between the stretches of a profile.
type profiling struct {
	*sampling.Sampler
	sampling.Pace
	// ranks are those of the sampler, by job and then by number.
	ranks []*rank
	jobs  []*job
}

// Sample takes one stretch of a profile, and returns for each job a part that holds nothing else.
// Between its rounds, the ranks can be looked at.
func (n *Node) Sample(ctx context.Context, request sampling.Request) []snapshot.Job {
	began := request.Began()
	p := n.prepareSampling(request.Ticks > 0)
	if p == nil {
		return nil
	}
	profiles, series := map[*job]*merge.Profile{}, map[*job]*snapshot.Series{}
	for i, j := range p.jobs {
		if profiles[j] == nil {
			profiles[j], series[j] = &merge.Profile{}, &snapshot.Series{}
		}
		series[j].Ranks = series[j].Ranks.Union(snapshot.NewRankSet(p.ranks[i].number))
	}
	var rounds int
	var cost time.Duration
	for tick := request.First; tick < request.First+request.Ticks && ctx.Err() == nil; tick++ {
		due := began.Add(request.Instant(tick))
		if !p.Takes(request, tick) || time.Since(due) > snapshot.Tick {
			continue
		}
		sampling.SleepUntil(due)
		samples, took := n.round(p)
		if samples == nil {
			break
		}
		p.Add(took)
		rounds, cost = rounds+1, cost+took
		for _, s := range series {
			s.Ticks = append(s.Ticks, int32(tick))
		}
		for i, sample := range samples {
			j, index := p.jobs[i], int32(-1)
			if sample != nil {
				index = profiles[j].Index(sample.Sample, sample.Frames)
			}
			series[j].Samples = append(series[j].Samples, index)
		}
	}
	slog.Debug("sampled the ranks", "ranks", len(p.ranks), "rounds", rounds, "cost", cost)
	var parts []snapshot.Job
	for j, profile := range profiles {
		profile.Series = []snapshot.Series{*series[j]}
		if p.Note != "" {
			profile.Notes = []string{p.Note}
		}
		parts = append(parts, snapshot.Job{ID: j.found.ID, Size: len(j.found.Ranks), Profile: &profile.Profile})
	}
	return parts
}

// round returns nil if the sampler has been closed.
func (n *Node) round(p *profiling) ([]*capture.Sample, time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.profiling != p {
		return nil, 0
	}
	return p.Round()
}

// prepareSampling returns the sampler for the ranks as they are now, or nil if it is not wanted.
func (n *Node) prepareSampling(wanted bool) *profiling {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := &profiling{}
	var opened []*capture.Rank
	for _, j := range n.jobs {
		for _, number := range slices.Sorted(maps.Keys(j.ranks)) {
			if r := j.ranks[number]; wanted && r.live() {
				n.open(j, r)
				now.jobs, now.ranks, opened = append(now.jobs, j), append(now.ranks, r), append(opened, r.opened)
			}
		}
	}
	if n.profiling != nil && !slices.Equal(n.profiling.ranks, now.ranks) {
		n.profiling.Close()
		n.profiling = nil
	}
	if len(now.ranks) == 0 {
		return nil
	}
	if n.profiling == nil {
		now.Sampler, n.profiling = sampling.New(opened), now
	}
	for _, r := range opened {
		if r != nil {
			r.SampleMemory()
		}
	}
	n.profiling.Review()
	return n.profiling
}
