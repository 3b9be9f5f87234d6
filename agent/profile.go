package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/sampling"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/sources"
	"github.com/pdbg/pdbg/snapshot"
)

const (
	// stretch is for how long the nodes sample before they answer.
	stretch = time.Second
	// lead is the time that a request has to get down the tree, so that all nodes start together.
	lead = 100 * time.Millisecond
	// mostInProfile bounds the samples of a profile. A long one, or one of a large job, takes them more seldom.
	mostInProfile = 4 << 20
)

// Profile is Diagnose for a job that may be slow. Unless the job is found hung or over, it samples the ranks
// for a period between two looks, and gives each job its Profile. It stops early, with what it has, once enough is closed.
func (s *Session) Profile(ctx context.Context, period time.Duration, enough <-chan struct{}) (*snapshot.Snapshot, error) {
	defer s.output.passOver()
	first, err := s.diagnose(ctx)
	if err != nil || diagnose.Hopeless(first) || first.Verdict == snapshot.Finished {
		return s.conclude(ctx, first, err)
	}
	profiles, err := s.sample(ctx, first, period, enough)
	if err != nil {
		return nil, err
	}
	latest, err := s.compareWith(ctx, first, 0, time.Now().Add(settleTimeout))
	if err == nil && latest.Verdict == snapshot.Running && diagnose.Provable(latest) {
		latest, err = s.compareWith(ctx, latest, lookInterval, time.Now().Add(settleTimeout)) // it may have hung meanwhile
	}
	if err != nil {
		return nil, err
	}
	s.putProfiles(latest, profiles)
	return s.conclude(ctx, latest, nil)
}

// AddProfile samples the jobs of a diagnosis for a period, and adds what that shows to it.
func (s *Session) AddProfile(ctx context.Context, snap *snapshot.Snapshot, period time.Duration) error {
	profiles, err := s.sample(ctx, snap, period, nil)
	if err == nil {
		s.putProfiles(snap, profiles)
	}
	return err
}

func (s *Session) putProfiles(snap *snapshot.Snapshot, profiles map[string]*merge.Profile) {
	for i := range snap.Jobs {
		if p := profiles[snap.Jobs[i].ID]; p != nil && len(p.Samples) > 0 {
			snap.Jobs[i].Profile = &p.Profile
		}
	}
	sources.Mark(snap, s.options.Sources)
	diagnose.Replay(snap)
}

// sample returns the profile of each of a look's jobs, by its id.
func (s *Session) sample(ctx context.Context, look *snapshot.Snapshot, period time.Duration, enough <-chan struct{}) (map[string]*merge.Profile, error) {
	profiles, request := map[string]*merge.Profile{}, sampling.Request{Seed: rand.Uint64(), Period: period}
	known, size := look.Jobs, 0
	for _, job := range known {
		profiles[job.ID], size = &merge.Profile{}, size+job.Size
	}
	request.MostRounds = mostInProfile / float64(max(size, 1)) / period.Seconds()
	// A node that misses the end keeps a few files open until the next profile.
	defer func() { _, _ = s.sampleOnce(context.WithoutCancel(ctx), sampling.Request{}) }()
	for ticks, alive := max(1, int(period/snapshot.Tick)), true; request.First < ticks && alive; request.First += request.Ticks {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-enough:
			return profiles, nil
		default:
		}
		request.Ticks = min(ticks-request.First, int(stretch/snapshot.Tick))
		parts, err := s.sampleOnce(ctx, request)
		if err != nil {
			return nil, err
		}
		alive = len(parts) > 0
		for _, part := range parts {
			// A launcher's table may know a job by another name than its ranks do.
			i := slices.IndexFunc(known, func(j snapshot.Job) bool { return j.ID == part.ID })
			if i < 0 && len(known) == 1 && known[0].Size == part.Size {
				i = 0
			}
			if i >= 0 && part.Profile != nil {
				part.Profile.Millis = int64(request.First+request.Ticks) * snapshot.Tick.Milliseconds()
				profiles[known[i].ID].Add(part.Profile)
			}
		}
	}
	return profiles, nil
}

// sampleOnce takes one stretch on every node at once.
func (s *Session) sampleOnce(ctx context.Context, request sampling.Request) (parts []snapshot.Job, err error) {
	s.tracing.Lock()
	defer s.tracing.Unlock()
	if s.controlling && request.Ticks > 0 {
		return nil, errors.New("ranks under the debugger's control are not sampled; quit, and run `pdbg profile`")
	}
	s.mu.Lock()
	remote := s.remote
	s.mu.Unlock()
	var others sync.WaitGroup
	if remote != nil {
		request.Lead = lead
	}
	request.Start = time.Now().Add(request.Lead)
	if remote != nil {
		others.Go(func() { parts, err = remote.Sample(ctx, request) })
	}
	local := s.local.Sample(ctx, request)
	others.Wait()
	if err == nil && request.Ticks > 0 {
		err = sleep(ctx, time.Until(request.Start.Add(time.Duration(request.Ticks)*snapshot.Tick)))
	}
	return append(parts, local...), err
}
