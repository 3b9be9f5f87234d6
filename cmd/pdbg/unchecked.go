package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/plugins"
	"github.com/pdbg/pdbg/snapshot"
)

// reportUnchecked says where --check did not run, once the command has ended. In one that
// ended well that is a finding, which fails it; otherwise it is a warning.
func (t *tracing) reportUnchecked(snap *snapshot.Snapshot) {
	if t.RollFolder == "" {
		return
	}
	if snap.ExitStatus != nil { // or else the job was left running, and may need it
		defer os.RemoveAll(t.RollFolder)
	}
	rolls, layer := t.Rolls()
	a := checkAudit{jobs: snap.Jobs, rolls: rolls, layer: layer, folder: t.RollFolder}
	findings, list := a.incompleteRolls(), &snap.Warnings
	if snap.Verdict == snapshot.Finished && snap.ExitStatus != nil && *snap.ExitStatus == 0 {
		findings, list = append(findings, a.unread()...), &snap.Findings
	}
	for _, f := range findings {
		if len(snap.Jobs) == 0 { // a finding belongs to a job
			snap.Jobs = []snapshot.Job{{ID: "unseen", Source: snapshot.SourceProc, Ranks: []snapshot.Rank{}}}
		}
		if f.Job == "" {
			f.Job = snap.Jobs[0].ID
		}
		*list = append(*list, f)
		say("%s\n%s", f.Summary, f.Advice)
	}
}

// checkAudit sets the roll calls that ranks have held against the jobs that pdbg has read.
// The two have no name in common, so they are paired by their sizes.
type checkAudit struct {
	// jobs are those that no roll call has been paired with yet.
	jobs          []snapshot.Job
	rolls         []plugins.Roll
	layer, folder string
}

// uncheckedRanks returns the ranks of a job from which no results of the checks were read.
func uncheckedRanks(job *snapshot.Job) snapshot.RankSet {
	return classes.TableOf(job).Where(func(c *classes.Class) bool { return !c.Queues.Checked })
}

// take removes and returns the job that fits a roll call, or returns nil.
func (a *checkAudit) take(size int, checked bool) *snapshot.Job {
	i := slices.IndexFunc(a.jobs, func(job snapshot.Job) bool { return job.Len() == size && uncheckedRanks(&job).IsZero() == checked })
	if i < 0 {
		return nil
	}
	job := &a.jobs[i]
	a.jobs = slices.Concat(a.jobs[:i], a.jobs[i+1:])
	return job
}

// incompleteRolls explains the jobs in which only some ranks answered.
func (a *checkAudit) incompleteRolls() (findings []snapshot.Finding) {
	for _, roll := range a.rolls {
		if roll.Complete {
			continue
		}
		f := a.absent(a.take(roll.Size, false), roll.Absent)
		if roll.Absent.IsZero() {
			f.Summary = "--check did not run: some ranks entered MPI_Init only after others had left it."
			f.Advice = "Turn off any setting that makes MPI_Init asynchronous, or see that the file system of " + a.folder + " keeps up."
		}
		findings = append(findings, f)
	}
	return findings
}

// unread explains the jobs in which no rank answered, and those whose results were not
// read. Call incompleteRolls first.
func (a *checkAudit) unread() (findings []snapshot.Finding) {
	for _, roll := range a.rolls {
		if !roll.Complete || a.take(roll.Size, true) != nil {
			continue
		}
		job, ranks := a.take(roll.Size, false), snapshot.RankRange(0, roll.Size)
		if job != nil {
			ranks = uncheckedRanks(job)
		}
		f := uncheckedFinding(job, ranks)
		f.Summary = fmt.Sprintf("--check is incomplete: its results were not read from %s.", wording.Ranks(ranks))
		f.Advice = "pdbg reads them as a rank exits after MPI_Finalize. Leave out --no-catch, and see with `pdbg doctor` that pdbg can trace the ranks on every node."
		findings = append(findings, f)
	}
	for i := range a.jobs {
		// A script may use the launcher for other programs too, as to copy files.
		if job := &a.jobs[i]; job.MPI != "" && !uncheckedRanks(job).IsZero() {
			findings = append(findings, a.absent(job, uncheckedRanks(job)))
		}
	}
	if len(a.rolls) == 0 && len(findings) == 0 {
		findings = append(findings, a.absent(nil, snapshot.RankSet{}))
	}
	return findings
}

// absent explains ranks that did not answer. There are none if no rank at all is known.
func (a *checkAudit) absent(job *snapshot.Job, ranks snapshot.RankSet) snapshot.Finding {
	f, who := uncheckedFinding(job, ranks), "no rank called"
	if !ranks.IsZero() {
		who = wording.Ranks(ranks) + " did not call"
	}
	f.Summary = "--check did not run: " + who + " MPI_Init through the tracing library."
	f.Advice = "Let LD_PRELOAD and PDBG_CHECK reach every rank: a script has to add to LD_PRELOAD, and not replace it. " +
		"The program has to use MPI as a shared library, and every node has to be able to write to pdbg's cache, which XDG_CACHE_HOME moves."
	if a.layer != "" {
		f.Summary = "--check did not run: " + a.layer + " finds MPI's functions with dlsym, and so takes calls past the tracing library."
		f.Advice = "Put that library in LD_PRELOAD, so that it comes before the tracing library."
	}
	return f
}

func uncheckedFinding(job *snapshot.Job, ranks snapshot.RankSet) snapshot.Finding {
	f := snapshot.Finding{Kind: snapshot.Unchecked, Ranks: ranks.Slice()}
	if job != nil {
		f.Job = job.ID
	}
	return f
}
