// Package find finds parallel jobs and their ranks: through a launcher's PMIx
// server, its MPIR table, or /proc alone.
package find

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// ErrNoJob is in the chain of an error about a target that names no one job.
var ErrNoJob = errors.New("no such job")

// ErrNoneHere is an ErrNoJob: there is no target, and no job on this machine.
var ErrNoneHere = fmt.Errorf("you have no running %s job", commlib.Names())

// ErrNoRanks is in the chain of an ErrNoJob about a launcher whose ranks were not found.
var ErrNoRanks = errors.New("has no ranks")

// noJob is such an error, with a message of its own.
type noJob struct{ error }

func (noJob) Is(target error) bool { return target == ErrNoJob }

func (n noJob) Unwrap() error { return n.error }

func noJobf(format string, args ...any) error { return noJob{fmt.Errorf(format, args...)} }

// Job is a job and where its ranks are.
type Job struct {
	ID     string
	Source snapshot.Source
	// Meeting tells apart PyTorch's jobs that have one ID, such as two in a step of Slurm, or
	// a job and its restart. It is empty for others, and where it is not known.
	Meeting string
	// Launcher is the process id of mpirun or its like; 0 if it is not here.
	Launcher int
	// Command is what the lowest rank on this machine runs.
	Command string
	// Daemons are the launcher and its helpers on this machine.
	Daemons []snapshot.Daemon
	// Ranks has an entry for every rank.
	Ranks []Rank
	// LocalSize is how many of them belong on this machine; 0 if unknown.
	LocalSize int
	// Over is set if only its launcher is left, so that its ranks are unknown.
	Over bool
	// Reach says how to get to the ranks on other machines.
	Reach Reach
	Notes []string
}

// Same reports whether two searches found the same job. Launchers on one machine
// may give their jobs the same id. A scheduler's or Hydra's is its own, and such a
// job is found both through its launcher and below the scheduler's daemon.
func (j Job) Same(other Job) bool {
	if j.Meeting != "" && other.Meeting != "" {
		return j.Meeting == other.Meeting
	}
	return j.ID == other.ID && (j.Launcher == other.Launcher || j.Launcher == 0 || other.Launcher == 0 || uniqueID.MatchString(j.ID))
}

var uniqueID = regexp.MustCompile(`^([a-z]+:|` + hydraPrefix + `)`)

// Rank is where one rank is.
type Rank struct {
	// Host is empty if unknown.
	Host string
	// PID is the process that communicates if Local is set, else the launcher's word.
	PID   int
	Local bool
	// Exited is set when the rank is known to be gone.
	Exited bool
	// Wrapper is the process that the launcher has started, such as a script, if that is another.
	Wrapper int
}

// Jobs returns the jobs that the targets name, or the user's only job if there
// is no target. A target is the id of a launcher, of a process above it, or of
// one in a rank. With via empty, each way of finding ranks is tried in turn.
func Jobs(ctx context.Context, targets []string, via snapshot.Source) ([]Job, error) {
	m, err := scan()
	if err != nil {
		return nil, err
	}
	sites := m.sites()
	if len(targets) == 0 {
		return m.onlyJob(ctx, ours(sites), via)
	}
	var jobs []Job
	for _, target := range targets {
		found, err := m.resolve(ctx, sites, target, via)
		if err != nil {
			return nil, err
		}
		for _, job := range found {
			if !slices.ContainsFunc(jobs, job.Same) {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs, nil
}

// All returns the user's jobs.
func All(ctx context.Context) ([]Job, error) {
	m, err := scan()
	if err != nil {
		return nil, err
	}
	return m.describeAll(ctx, ours(m.sites())), nil
}

// Selector picks jobs without the help of a launcher.
type Selector struct {
	IDs []string
	// Known picks jobs that were found before, and their restarts.
	Known []Job
	// Under, if not 0, picks the jobs that run below that process.
	Under int
	// Within, if not nil, picks those whose ranks have an environment that it accepts.
	Within func(procfs.Environ) bool
	// Any picks all of the user's.
	Any bool
}

// Local returns the selected jobs that have ranks on this machine.
func Local(s Selector) ([]Job, error) {
	m, err := scan()
	if err != nil {
		return nil, err
	}
	var jobs []Job
	top := m.byPID[s.Under]
	for _, g := range m.groups() {
		if slices.Contains(s.IDs, g.id) || slices.ContainsFunc(s.Known, g.continues) || (s.Any && g.any(isOurs)) ||
			(s.Within != nil && s.Within(g.env())) ||
			(top != nil && (g.launcher.under(top) || g.any(func(p *process) bool { return p.under(top) }))) {
			jobs = append(jobs, m.fromProc(g))
		}
	}
	// A program that was started with no launcher is a job of one rank. One that
	// starts a launcher, as a test driver may, is not.
	if top != nil && jobs == nil && !top.isLauncher() && !top.identity.known && top.mapsFile(commlib.NamedLikeLibrary) &&
		!slices.ContainsFunc(top.children, func(p *process) bool { return p.isLauncher() && p.Name != "orted" && p.Name != "prte" }) {
		jobs = append(jobs, m.singleton(top))
	}
	return jobs, nil
}

// continues reports whether the group is a job that was found before, or a restart of it.
func (g *group) continues(job Job) bool {
	if job.Meeting == "" || g.identity.meeting == "" {
		return job.ID == g.id
	}
	return job.Meeting == g.identity.meeting || (g.launcher != nil && g.launcher.pid == job.Launcher)
}

func (m *machine) singleton(p *process) Job {
	return Job{ID: fmt.Sprintf("singleton-%s-%d", m.host, p.pid), Source: snapshot.SourceProc,
		Command: p.command(), Ranks: []Rank{{Host: m.host, PID: p.pid, Local: true}}}
}

func (m *machine) describeAll(ctx context.Context, sites []*site) (jobs []Job) {
	for _, s := range sites {
		found, _ := m.describe(ctx, s, "") // a launcher with no job to show is left out
		jobs = append(jobs, found...)
	}
	return jobs
}

func (m *machine) onlyJob(ctx context.Context, sites []*site, via snapshot.Source) ([]Job, error) {
	if len(sites) > 1 {
		sites = slices.DeleteFunc(sites, func(s *site) bool {
			return len(s.groups) == 0 && !slices.ContainsFunc(m.describeAll(ctx, []*site{s}), func(j Job) bool { return !j.Over })
		})
	}
	switch len(sites) {
	case 0:
		return nil, noJobf("%w on %s: none of your processes there is a launcher or a rank. Run pdbg as the job's owner where mpirun or a rank runs, or name the job's nodes with --hosts", ErrNoneHere, m.host)
	case 1:
		return m.describe(ctx, sites[0], via)
	}
	return nil, &Ambiguous{m.describeAll(ctx, sites)}
}

// Ambiguous is the error for no target when there are several jobs.
type Ambiguous struct{ Jobs []Job }

func (a *Ambiguous) Error() string {
	return fmt.Sprintf("you have %d running %s jobs; name one by its pid", len(a.Jobs), commlib.Names())
}

// Is makes this an ErrNoJob.
func (*Ambiguous) Is(target error) bool { return target == ErrNoJob }

func (m *machine) resolve(ctx context.Context, sites []*site, target string, via snapshot.Source) ([]Job, error) {
	pid, err := strconv.Atoi(target)
	if err != nil || pid <= 0 {
		return nil, noJobf("%q is not a process id. Give the pid of mpirun or of any rank, or slurm:JOB, flux:JOB or pals:APID; `pdbg jobs` lists them", target)
	}
	p := m.byPID[pid]
	if p == nil { // perhaps a thread
		p = m.byPID[int(procfs.ReadFields(procfs.Path(pid, "status")).Number("Tgid:"))]
	}
	if p == nil {
		return nil, noJobf("there is no process %d on %s; the job may have ended. `pdbg jobs` lists the running ones", pid, m.host)
	}
	if s := m.mpirSite(p, sites); s != nil && (via == "" || via == snapshot.SourceMPIR) {
		return m.describe(ctx, s, snapshot.SourceMPIR)
	}
	var jobs []Job
	for _, s := range sites {
		if s.involves(p) {
			found, err := m.describe(ctx, s, via)
			if err == nil {
				found, err = m.meantBy(p, s, found)
			}
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, found...)
		}
	}
	if len(jobs) > 0 {
		return jobs, nil
	}
	if _, err := attach.Open(p.pid); err != nil && !p.Kernel {
		return nil, noJob{err}
	}
	// It may be a launcher that pdbg does not know by name, or have none.
	if jobs, err := m.describe(ctx, &site{launcher: p}, via); err == nil {
		return jobs, nil
	}
	if p.communicates() {
		return []Job{m.singleton(p)}, nil
	}
	return nil, noJobf("process %d (%q) is not part of an %s job. Give the pid of mpirun or of any rank; `pdbg jobs` lists them", pid, p.Name, commlib.Names())
}

// meantBy narrows the jobs of a persistent launcher, which have nothing to do with each other, to
// the target's own. Those of mpirun are a job and what it has spawned.
func (m *machine) meantBy(target *process, s *site, jobs []Job) ([]Job, error) {
	with := func(holds func(rank *process) bool) []Job {
		return slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool {
			return !slices.ContainsFunc(job.Ranks, func(r Rank) bool { return r.Local && m.byPID[r.PID] != nil && holds(m.byPID[r.PID]) })
		})
	}
	switch {
	case len(jobs) < 2 || s.launcher == nil:
	case s.launcher.Name == "prte" && !s.launcher.under(target):
		return with(func(rank *process) bool { return rank.under(target) }), nil
	case s.launcher.Name == "prun": // which is told of all of prte's jobs
		if own := with(func(rank *process) bool { return endsWithCommand(s.launcher.args(), rank.args()) }); len(own) == 1 {
			return own, nil
		}
		return nil, noJobf("prun (pid %d) shares its prte with other jobs, and it is not known which is its own. Give the pid of one of its ranks", s.launcher.pid)
	}
	return jobs, nil
}

// endsWithCommand reports whether a launcher's words end with a command, in whatever folder that was found.
func endsWithCommand(words, command []string) bool {
	at := len(words) - len(command)
	return len(command) > 0 && at > 0 && filepath.Base(words[at]) == filepath.Base(command[0]) && slices.Equal(words[at+1:], command[1:])
}
