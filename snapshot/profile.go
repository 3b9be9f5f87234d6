package snapshot

import (
	"errors"
	"iter"
	"time"
)

// Tick is the unit of a profile's time. A rank is sampled at most once in each, at a random instant.
const Tick = 10 * time.Millisecond

// Profile is what a job's ranks did over some time.
type Profile struct {
	// Millis is for how long they were sampled.
	Millis int64 `json:"duration_ms"`
	// Shares sum the samples up, for ranks that spend their time alike.
	Shares []Share `json:"shares,omitempty"`
	// Samples are the distinct things that a rank was seen to do, and Stacks the distinct stacks.
	Samples []Sample       `json:"samples"`
	Stacks  []SampledStack `json:"stacks"`
	// Series say which rank did which of them when.
	Series []Series `json:"series"`
	// Notes say why some samples are unknown.
	Notes []string `json:"notes,omitempty"`
}

// Activity is a way for a rank to spend its time.
type Activity string

// The activities.
const (
	Computing Activity = "computing"
	// Waiting is any time inside a call of a communication library, other than one for a file.
	Waiting Activity = "waiting"
	InIO    Activity = "io"
	// Sleeping is any other wait: for the clock, a lock or another process.
	Sleeping Activity = "sleeping"
	// Unseen is a rank that could not be sampled.
	Unseen Activity = "unknown"
)

// Activities lists them.
var Activities = [...]Activity{Computing, Waiting, InIO, Sleeping, Unseen}

// Sample is what a rank did at one instant.
type Sample struct {
	Activity Activity `json:"activity"`
	// Stack is an index into the profile's Stacks, or -1. It ends at Call.
	Stack int    `json:"stack"`
	Call  string `json:"call,omitempty"`
	// On are the ranks that the call may wait for: its peers, or the members of its communicator.
	On RankSet `json:"on,omitzero"`
	// PeersUnknown is set if those could not be read. On is then all ranks.
	PeersUnknown bool `json:"peers_unknown,omitempty"`
	// File is the one that is read or written, where known.
	File string `json:"file,omitempty"`
}

// SampledStack is a stack of a profile.
type SampledStack struct {
	// Frames are innermost first.
	Frames []Frame `json:"frames"`
}

// Series is the samples of some ranks of one node, which were taken together.
type Series struct {
	Ranks RankSet `json:"ranks"`
	// Ticks are the times, in units of 10 ms from the profile's start.
	Ticks []int32 `json:"ticks"`
	// Samples has, for each tick in turn, an index into the profile's Samples for each rank, or -1 if none was taken.
	Samples []int32 `json:"samples"`
}

// Share is how some ranks spend their time, in percent.
type Share struct {
	Ranks     RankSet `json:"ranks"`
	Computing int     `json:"computing"`
	Waiting   int     `json:"waiting"`
	IO        int     `json:"io"`
	Sleeping  int     `json:"sleeping"`
	Unknown   int     `json:"unknown"`
	// Samples is the number taken of each rank. A share is within Margin points of the truth 19 times in 20.
	Samples int `json:"samples"`
	Margin  int `json:"margin"`
}

// Taken is one sample of one rank.
type Taken struct {
	Rank, Tick int
	// Index is that of Sample among the profile's.
	Index int
	*Sample
}

// All yields every sample that was taken.
func (p *Profile) All() iter.Seq[Taken] {
	return func(yield func(Taken) bool) {
		for _, series := range p.Series {
			ranks := series.Ranks.Slice()
			for i, index := range series.Samples {
				if index >= 0 && !yield(Taken{ranks[i%len(ranks)], int(series.Ticks[i/len(ranks)]), int(index), &p.Samples[index]}) {
					return
				}
			}
		}
	}
}

// Frames returns the stack of a sample, innermost frame first.
func (p *Profile) Frames(s *Sample) []Frame {
	if s.Stack < 0 || s.Stack >= len(p.Stacks) {
		return nil
	}
	return p.Stacks[s.Stack].Frames
}

// Ticks returns the profile's length in that unit. Every sample lies before it.
func (p *Profile) Ticks() int { return int(p.Millis/Tick.Milliseconds()) + 1 }

// check establishes what All and Ticks rely on.
func (p *Profile) check(size int) error {
	const longest = 1 << 40
	if p.Millis < 0 || p.Millis > longest {
		return errors.New("its profile has no proper length")
	}
	for _, series := range p.Series {
		if series.Ranks.Max() >= size || len(series.Samples) != len(series.Ticks)*series.Ranks.Len() {
			return errors.New("a series of its profile does not fit the job's ranks")
		}
		for _, index := range series.Samples {
			if int(index) >= len(p.Samples) {
				return errors.New("its profile refers to a sample that it does not have")
			}
		}
		for _, tick := range series.Ticks {
			if tick < 0 || int(tick) >= p.Ticks() {
				return errors.New("its profile has a sample outside its time")
			}
		}
	}
	return nil
}
