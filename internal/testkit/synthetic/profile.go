package synthetic

import "github.com/pdbg/pdbg/snapshot"

// Sample gives the job a profile in which each rank computes, unless waitsFor gives it ranks to wait for.
func (j *Job) Sample(ticks int, waitsFor func(rank, tick int) []int) {
	p := &snapshot.Profile{Millis: int64(ticks) * snapshot.Tick.Milliseconds(), Samples: []snapshot.Sample{{Activity: snapshot.Computing}},
		Stacks: []snapshot.SampledStack{{Frames: j.Stacks[ComputeStack].Frames}}}
	series, indexes := snapshot.Series{Ranks: snapshot.RankRange(0, j.Size)}, map[string]int32{"": 0}
	for tick := range ticks {
		series.Ticks = append(series.Ticks, int32(tick))
		for rank := range j.Size {
			on := snapshot.NewRankSet(waitsFor(rank, tick)...)
			if _, known := indexes[on.String()]; !known {
				indexes[on.String()] = int32(len(p.Samples))
				p.Samples = append(p.Samples, snapshot.Sample{Activity: snapshot.Waiting, Stack: -1, Call: "MPI_Recv", On: on})
			}
			series.Samples = append(series.Samples, indexes[on.String()])
		}
	}
	p.Series, j.Profile = []snapshot.Series{series}, p
}
