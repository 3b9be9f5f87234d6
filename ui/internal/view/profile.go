package view

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// ShareColumn is one activity in a table of shares.
type ShareColumn struct {
	Activity snapshot.Activity
	Name     string
}

// Of returns the column's percentage in a row.
func (c ShareColumn) Of(s snapshot.Share) int {
	return [...]int{s.Computing, s.Waiting, s.IO, s.Sleeping, s.Unknown}[slices.Index(snapshot.Activities[:], c.Activity)]
}

// ShareColumns leaves out the rarer activities, unless some rank has them.
func (j *Job) ShareColumns() []ShareColumn {
	columns := []ShareColumn{{snapshot.Computing, "computing"}, {snapshot.Waiting, "waiting in " + commlib.TermsOf(j.Job.Job).Name}, {snapshot.InIO, " I/O"}}
	for _, c := range []ShareColumn{{snapshot.Sleeping, "asleep"}, {snapshot.Unseen, "unknown"}} {
		if slices.ContainsFunc(j.Profile.Shares, func(s snapshot.Share) bool { return c.Of(s) > 0 }) {
			columns = append(columns, c)
		}
	}
	return columns
}

// Certainty says how sure a row of shares is.
func Certainty(s snapshot.Share) string {
	return fmt.Sprintf("within %d points, from %d samples", s.Margin, s.Samples)
}

// NotSampled returns the ranks that a profile lacks.
func (j *Job) NotSampled() snapshot.RankSet {
	missing := j.All()
	for _, s := range j.Profile.Shares {
		missing = missing.Minus(s.Ranks)
	}
	return missing
}

// sampledFor returns the length of a snapshot's profiles, like "10 s", or "" if it has none.
func sampledFor(jobs []*Job) string {
	for _, j := range jobs {
		if j.Profile != nil {
			return strconv.FormatFloat(float64(j.Profile.Millis)/1000, 'f', -1, 64) + " s"
		}
	}
	return ""
}

// IsProfile reports whether some job of a snapshot was sampled.
func IsProfile(s *snapshot.Snapshot) bool {
	return slices.ContainsFunc(s.Jobs, func(j snapshot.Job) bool { return j.Profile != nil })
}
