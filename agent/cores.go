package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pdbg/pdbg/agent/internal/capture"
	"github.com/pdbg/pdbg/agent/internal/find"
	"github.com/pdbg/pdbg/agent/internal/merge"
	"github.com/pdbg/pdbg/agent/internal/parting"
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/diagnose"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Cores reads and diagnoses the core files of ranks, of one job or several. A
// file that cannot be used becomes a note, unless none can.
func Cores(paths []string, options Options) (*snapshot.Snapshot, error) {
	type key struct {
		job  string
		rank int
	}
	var ids []string
	var problems []error
	parts, owners := map[string][]snapshot.Job{}, map[key]string{}
	for _, path := range paths {
		r, part, err := readCore(path, options)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		r.Process.Close()
		k := key{part.ID, part.Ranks[0].Rank}
		if owners[k] != "" {
			problems = append(problems, fmt.Errorf("%s is left out: %s is rank %d already", path, owners[k], k.rank))
			continue
		}
		if !slices.Contains(ids, part.ID) {
			ids = append(ids, part.ID)
		}
		owners[k], parts[part.ID] = path, append(parts[part.ID], part)
	}
	if len(ids) == 0 {
		return nil, errors.Join(problems...)
	}
	snap := newSnapshot()
	for _, id := range ids {
		snap.Jobs = append(snap.Jobs, complete(merge.Jobs(parts[id]...), func(int) (find.Rank, error) {
			return find.Rank{}, errors.New("no core file of this rank was given")
		}))
	}
	for _, problem := range problems {
		snap.Jobs[0].Notes = append(snap.Jobs[0].Notes, problem.Error())
	}
	diagnose.Apply(nil, snap)
	options.addPartings(snap, func(q parting.Question) (answers []parting.Answer) {
		for rank := range q.Ranks.All() {
			if r, _, err := readCore(owners[key{q.Job, rank}], options); err == nil {
				answers = append(answers, r.Answer(q))
				r.Process.Close()
			}
		}
		return answers
	})
	return options.deliver(snap, nil)
}

// readCore looks at a core file. Close the rank's process, unless there is an error.
func readCore(path string, options Options) (r *capture.Rank, part snapshot.Job, err error) {
	p, err := attach.OpenCore(path)
	if err != nil {
		return nil, part, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	id, rank, size, launched := find.Identify(p.Environ())
	if !launched {
		if len(commlib.Inspect(p.Modules()).Loaded) == 0 {
			return nil, part, errors.Join(fmt.Errorf("%s is not the core of an MPI rank", path), p.Incomplete())
		}
		id = fmt.Sprintf("singleton-%d", p.PID)
	}
	size = max(size, rank+1)
	r = capture.FromCore(p, rank, size, cmp.Or(p.Getenv("PMIX_HOSTNAME"), p.Getenv("PMI_HOSTNAME"), p.Getenv("SLURMD_NODENAME")))
	r.LibraryLines = options.LibraryLines
	part, err = r.Look()
	if err != nil {
		return nil, part, fmt.Errorf("%s: %w", path, err)
	}
	part.ID, part.Size, part.Source = cmp.Or(id, "job"), size, snapshot.SourceCore
	// A core that was asked for from outside, as with SIGQUIT, shows a hang.
	part.Failure = capture.Aborting(&part)
	if part.Failure == nil && p.Death().Signal != 0 {
		if f := capture.FailureOf(&part.Ranks[0], p.Death()); f.Kind == snapshot.Crash {
			part.Failure = f
		}
	}
	return r, part, nil
}
