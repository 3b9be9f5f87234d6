package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/snapshot"
)

// JobInfo is an entry of `pdbg jobs`.
type JobInfo struct {
	ID string `json:"id"`
	// PID is a target for the job: its launcher, or else one of its ranks.
	PID     int             `json:"pid"`
	Size    int             `json:"size"`
	Source  snapshot.Source `json:"source"`
	Hosts   []string        `json:"hosts"`
	Command string          `json:"command"`
}

// AmbiguousError is an ErrNoJob: no target was given and there are several jobs.
type AmbiguousError struct{ Jobs []JobInfo }

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("you have %d running MPI jobs; name one by its pid", len(e.Jobs))
}

func (e *AmbiguousError) Unwrap() error { return ErrNoJob }

// Jobs lists the user's running jobs.
func Jobs(ctx context.Context) ([]JobInfo, error) {
	jobs, err := find.All(ctx)
	return listed(jobs), err
}

// Jobs lists the jobs that the session was opened on.
func (s *Session) Jobs() []JobInfo { return listed(s.jobs) }

func listed(jobs []find.Job) []JobInfo {
	infos := []JobInfo{}
	for _, j := range jobs {
		info := JobInfo{ID: j.ID, PID: j.Launcher, Size: len(j.Ranks), Source: j.Source, Command: j.Command, Hosts: []string{}}
		for _, r := range j.Ranks {
			if r.Local && info.PID == 0 {
				info.PID = r.PID
			}
			if n := len(info.Hosts); r.Host != "" && (n == 0 || info.Hosts[n-1] != r.Host) {
				info.Hosts = append(info.Hosts, r.Host)
			}
		}
		slices.Sort(info.Hosts)
		info.Hosts = slices.Compact(info.Hosts)
		infos = append(infos, info)
	}
	return infos
}
