package node

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/sampling"
	"github.com/pdbg/pdbg/attach"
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

// recording is one job's samples of one stretch.
type recording struct {
	merge.Profile
	series snapshot.Series
}

// Sample takes one stretch of a profile, and returns for each job a part that holds nothing else.
// Between its rounds, the ranks can be looked at.
func (n *Node) Sample(ctx context.Context, request sampling.Request) (parts []snapshot.Job) {
	began := request.Began()
	p := n.prepareSampling(request.Ticks > 0)
	if p == nil {
		return nil
	}
	recordings := map[*job]*recording{}
	for i, j := range p.jobs {
		recordings[j] = cmp.Or(recordings[j], &recording{})
		recordings[j].series.Ranks = recordings[j].series.Ranks.Union(snapshot.NewRankSet(p.ranks[i].number))
	}
	for tick, end := request.First, request.First+request.Ticks; tick < end && ctx.Err() == nil; {
		attach.WithStopper(func(stopper *attach.Stopper) {
			for ; tick < end && ctx.Err() == nil && !stopper.Spent; tick++ {
				if due := began.Add(request.Instant(tick)); p.Takes(request, tick) && time.Since(due) < snapshot.Tick {
					sampling.SleepUntil(due)
					n.round(p, stopper, tick, recordings)
				}
			}
		})
	}
	for j, r := range recordings {
		slog.Debug("sampled a job", "job", j.found.ID, "ranks", r.series.Ranks.Len(), "rounds", len(r.series.Ticks), "cost_of_one", p.Cost)
		r.Series = []snapshot.Series{r.series}
		if p.Note != "" {
			r.Notes = []string{p.Note}
		}
		parts = append(parts, snapshot.Job{ID: j.found.ID, Size: len(j.found.Ranks), Profile: &r.Profile.Profile})
	}
	return parts
}

func (n *Node) round(p *profiling, stopper *attach.Stopper, tick int, recordings map[*job]*recording) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.profiling != p || n.yielded > 0 { // the node has been closed, or a debugger wants the ranks
		return
	}
	samples, cost := p.Round(stopper)
	p.Add(cost)
	for _, r := range recordings {
		r.series.Ticks = append(r.series.Ticks, int32(tick))
	}
	for i, sample := range samples {
		r, index := recordings[p.jobs[i]], int32(-1)
		if sample != nil {
			index = r.Index(sample.Sample, sample.Frames)
		}
		r.series.Samples = append(r.series.Samples, index)
	}
}

// prepareSampling returns the sampler for the ranks as they are now, or nil if it is not wanted.
func (n *Node) prepareSampling(wanted bool) *profiling {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := &profiling{}
	var opened []*capture.Rank
	for _, j := range n.jobs {
		for _, number := range slices.Sorted(maps.Keys(j.ranks)) {
			if r := j.ranks[number]; wanted && r.live() && r.process.Alive() {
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
