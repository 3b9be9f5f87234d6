// Package pprof writes a profile's samples in the format of github.com/google/pprof.
package pprof

import (
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/google/pprof/profile"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// ErrNoProfile is the error for a snapshot with no samples.
var ErrNoProfile = errors.New("the snapshot has no samples; save one with `pdbg profile -o FILE`")

// builder has each function and each place once.
type builder struct {
	profile.Profile
	functions map[[2]string]*profile.Function
	locations map[snapshot.Frame]*profile.Location
}

// Write labels each sample with its job, rank, host and activity.
func Write(w io.Writer, s *snapshot.Snapshot) error {
	b := &builder{functions: map[[2]string]*profile.Function{}, locations: map[snapshot.Frame]*profile.Location{}}
	b.SampleType = []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "wall", Unit: "nanoseconds"}}
	// The names are final, so the tools need no executable.
	b.Mapping = []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}}
	for i := range s.Jobs {
		if s.Jobs[i].Profile != nil {
			b.add(&s.Jobs[i])
		}
	}
	if len(b.Sample) == 0 {
		return ErrNoProfile
	}
	if !s.Taken.IsZero() {
		b.TimeNanos = s.Taken.UnixNano() - b.DurationNanos
	}
	return b.Write(w)
}

func (b *builder) add(job *snapshot.Job) {
	p := job.Profile
	span := (time.Duration(p.Millis) * time.Millisecond).Nanoseconds()
	b.DurationNanos = max(b.DurationNanos, span)
	rounds, hosts := map[int]int64{}, map[int]string{}
	for t := range p.All() {
		if rounds[t.Rank]++; rounds[t.Rank] == 1 && t.Rank < job.Len() {
			hosts[t.Rank] = safetext.Line(job.At(t.Rank).Host)
		}
	}
	samples := map[[2]int]*profile.Sample{}
	for t := range p.All() {
		sample := samples[[2]int{t.Rank, t.Index}]
		if sample == nil {
			sample = &profile.Sample{Value: make([]int64, 2), Label: map[string][]string{
				"job": {safetext.Line(job.ID)}, "rank": {strconv.Itoa(t.Rank)}, "host": {hosts[t.Rank]}, "activity": {safetext.Line(string(t.Activity))}}}
			for _, f := range p.Frames(t.Sample) {
				sample.Location = append(sample.Location, b.location(f))
			}
			samples[[2]int{t.Rank, t.Index}], b.Sample = sample, append(b.Sample, sample)
		}
		sample.Value[0]++
		sample.Value[1] += span / rounds[t.Rank]
	}
}

func (b *builder) location(f snapshot.Frame) *profile.Location {
	f.CallAt = 0
	if b.locations[f] == nil {
		key := [2]string{safetext.Line(commlib.NameOf(f)), safetext.Line(f.File)}
		if b.functions[key] == nil {
			b.functions[key] = &profile.Function{ID: uint64(len(b.Function) + 1), Name: key[0], Filename: key[1]}
			b.Function = append(b.Function, b.functions[key])
		}
		b.locations[f] = &profile.Location{ID: uint64(len(b.Location) + 1), Mapping: b.Mapping[0], Line: []profile.Line{{Function: b.functions[key], Line: int64(f.Line)}}}
		b.Location = append(b.Location, b.locations[f])
	}
	return b.locations[f]
}
