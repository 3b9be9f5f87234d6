package merge

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Profile builds a profile in which each stack and each sample stands once. The zero value is ready.
type Profile struct {
	snapshot.Profile
	stacks  interner
	samples map[sampleKey]int32
}

type sampleKey struct {
	activity       snapshot.Activity
	stack          int
	call, on, file string
	peersUnknown   bool
}

// Index returns that of a sample with the given stack.
func (p *Profile) Index(s snapshot.Sample, frames []snapshot.Frame) int32 {
	s.Stack = -1
	if len(frames) > 0 {
		s.Stack = p.stacks.number(stackKey(p.stacks.key[:0], frames))
	}
	if s.Stack == len(p.Stacks) {
		p.Stacks = append(p.Stacks, snapshot.SampledStack{Frames: frames})
	}
	key := sampleKey{s.Activity, s.Stack, s.Call, s.On.String(), s.File, s.PeersUnknown}
	index, known := p.samples[key]
	if !known {
		if p.samples == nil {
			p.samples = map[sampleKey]int32{}
		}
		index = int32(len(p.Samples))
		p.samples[key], p.Samples = index, append(p.Samples, s)
	}
	return index
}

// Add adds the samples of other ranks, or of another time.
func (p *Profile) Add(other *snapshot.Profile) {
	renumbered := make([]int32, len(other.Samples))
	for i := range other.Samples {
		renumbered[i] = p.Index(other.Samples[i], other.Frames(&other.Samples[i]))
	}
	for _, series := range other.Series {
		series.Samples = slices.Clone(series.Samples)
		for i, old := range series.Samples {
			if series.Samples[i] = -1; old >= 0 && int(old) < len(renumbered) {
				series.Samples[i] = renumbered[old]
			}
		}
		p.Series = append(p.Series, series)
	}
	for _, note := range other.Notes {
		if !slices.Contains(p.Notes, note) {
			p.Notes = append(p.Notes, note)
		}
	}
	p.Millis = max(p.Millis, other.Millis)
}

// joinProfiles returns nil if no part has one.
func joinProfiles(parts []snapshot.Job) (joined *snapshot.Profile) {
	var all Profile
	for i := range parts {
		if parts[i].Profile != nil {
			all.Add(parts[i].Profile)
			joined = &all.Profile
		}
	}
	return joined
}
