package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pdbg/pdbg/agent/internal/readers"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/mpir"
	"github.com/pdbg/pdbg/pmixtool"
	"github.com/pdbg/pdbg/snapshot"
)

// pmixTimeout is how long a launcher may take to answer as a PMIx server.
const pmixTimeout = 3 * time.Second

// errNotOffered says that a launcher has no such interface, which is no fault.
var errNotOffered = errors.New("the launcher does not offer it")

// table is a launcher's list of a job's ranks.
type table struct {
	id    string // empty if the interface does not name the job
	procs []pmixtool.Proc
}

// describe returns a site's jobs, from the first source that has them.
func (m *machine) describe(ctx context.Context, s *site, via snapshot.Source) ([]Job, error) {
	// A query could hang a launcher that is exiting.
	if len(s.groups) == 0 && m.outlived(s.launcher) {
		return []Job{{ID: m.nameAfterDaemon(s.launcher), Source: snapshot.SourceProc, Launcher: s.launcher.pid, Over: true,
			Daemons: []snapshot.Daemon{m.daemon(s.launcher)}, Command: s.launcher.command()}}, nil
	}
	if len(s.groups) > 0 { // the launcher's answer takes a while
		members := s.groups[0].members
		go readers.Preload(pickRank(members[slices.Min(slices.Collect(maps.Keys(members)))]).pid)
	}
	var notes, tried []string
	for _, source := range []snapshot.Source{snapshot.SourcePMIx, snapshot.SourceMPIR} {
		if via != "" && via != source {
			continue
		}
		tables, err := s.tables(ctx, source, via != "")
		slog.Debug("asked the launcher for its ranks", "launcher", s.launcherName(), "way", source, "jobs", len(tables), "error", err)
		if err == nil {
			return m.finish(s, m.fromTables(s, source, tables), notes), nil
		}
		if via != "" {
			return nil, noJobf("cannot find the ranks through %s: %w. Leave out --via to try every way", via, err)
		}
		tried = append(tried, fmt.Sprintf("%s: %v", source, err))
		needless := errors.Is(err, mpir.ErrEmpty) && len(s.groups) == 1 && s.groups[0].allLocal()
		if !errors.Is(err, errNotOffered) && !needless {
			notes = append(notes, fmt.Sprintf("%s: %v", source, err))
		}
	}
	slog.Debug("using the processes' environment to find ranks", "launcher", s.launcherName(), "jobs", len(s.groups))
	if len(s.groups) == 0 {
		// Hydra may have no table, and Open MPI 4 may fill in its own only as the job ends. But both name
		// the job to the daemons that they start.
		if id := cmp.Or(s.hydraName(), s.openRTEName(), s.slowPRRTEName()); id != "" {
			return m.finish(s, []Job{{ID: id, Source: snapshot.SourceProc, Launcher: s.launcher.pid, Daemons: []snapshot.Daemon{m.daemon(s.launcher)}}}, notes), nil
		}
		return nil, noJobf("%q (pid %d) %w on %s and does not say where they are (%s). If it is starting or waits for resources, try again; else leave out the pid and name the job's nodes with --hosts",
			s.launcher.Name, s.launcher.pid, ErrNoRanks, m.host, strings.Join(append(tried, "proc: no process here has a rank's variables"), "; "))
	}
	var jobs []Job
	for _, g := range s.groups {
		jobs = append(jobs, m.fromProc(g))
	}
	return m.finish(s, jobs, notes), nil
}

func (m *machine) finish(s *site, jobs []Job, notes []string) []Job {
	for i := range jobs {
		jobs[i].Notes = append(jobs[i].Notes, notes...)
		jobs[i].Reach = m.reach(s, &jobs[i])
	}
	return jobs
}

func (s *site) tables(ctx context.Context, source snapshot.Source, insist bool) ([]table, error) {
	if s.launcher == nil {
		return nil, fmt.Errorf("%w: it is not on this machine", errNotOffered)
	}
	if s.launcher.Name == torchAgent || slices.ContainsFunc(s.groups, func(g *group) bool { return g.identity.renumbered }) {
		return nil, fmt.Errorf("%w: only PyTorch knows these ranks", errNotOffered)
	}
	if source == snapshot.SourceMPIR && slices.ContainsFunc(s.groups, func(g *group) bool { return g.identity.spawned }) {
		return nil, fmt.Errorf("%w: its table has only the job that was spawned last", errNotOffered)
	}
	if source == snapshot.SourceMPIR {
		return s.mpirTable()
	}
	// Open MPI 4 and srun turn tools away, and a daemon knows its own node only.
	if !insist && (!s.launcher.loads("libpmix.so") || s.launcher.loads("libopen-rte.so") || slices.Contains([]string{"prted", "srun", "slurmstepd"}, s.launcher.Name)) {
		return nil, errNotOffered
	}
	if s.launcher.State() == snapshot.StateStopped {
		return nil, errors.New("the launcher is stopped")
	}
	return s.pmixTables(ctx)
}

func (s *site) mpirTable() ([]table, error) {
	procs, err := mpir.Table(s.launcher.pid)
	if errors.Is(err, mpir.ErrUnsupported) {
		return nil, fmt.Errorf("%w: it has no MPIR_proctable", errNotOffered)
	}
	var t table
	if step := mpir.SlurmStep(s.launcher.pid); step != "" {
		t.id = SlurmPrefix + step
	}
	for rank, p := range procs {
		t.procs = append(t.procs, pmixtool.Proc{Rank: rank, Host: p.Host, PID: p.PID, Exe: p.Exe})
	}
	return []table{t}, err
}

func (s *site) pmixTables(ctx context.Context) ([]table, error) {
	ctx, cancel := context.WithTimeout(ctx, pmixTimeout)
	defer cancel()
	var local []string
	everythingHere := len(s.groups) > 0
	for _, g := range s.groups {
		local = append(local, g.id)
		everythingHere = everythingHere && g.allLocal()
	}
	var ask []string
	if everythingHere {
		ask = local // spares a query for each tool that ever connected
	}
	jobs, err := s.server().Tables(ctx, ask...)
	var tables []table
	for _, job := range jobs {
		// Leave out the namespaces of tools, which have one process, and of pdbg's agents.
		if slices.Contains(local, job.Namespace) || (len(job.Procs) > 1 && job.Procs[0].Exe != AgentShell) {
			tables = append(tables, table{job.Namespace, job.Procs})
		}
	}
	if err == nil && len(tables) == 0 {
		err = errors.New("the launcher lists no job yet")
	}
	return tables, err
}

// fromProc describes a job from its processes alone.
func (m *machine) fromProc(g *group) Job {
	ranks := slices.Sorted(maps.Keys(g.members))
	job := Job{ID: g.id, Meeting: g.identity.meeting, Source: snapshot.SourceProc, LocalSize: g.identity.localSize, Ranks: make([]Rank, max(g.identity.size, ranks[len(ranks)-1]+1))}
	if g.launcher != nil {
		job.Launcher = g.launcher.pid
	}
	for _, d := range slices.Backward(g.daemons) {
		job.Daemons = append(job.Daemons, m.daemon(d))
	}
	if g.allLocal() {
		gone := Rank{Host: m.host, Exited: !g.hasUnidentifiedChild()}
		for i := range job.Ranks {
			job.Ranks[i] = gone
		}
	}
	for _, rank := range ranks {
		p := pickRank(g.members[rank])
		job.Ranks[rank] = m.localRank(p, g.tasks[rank])
		if job.Command == "" {
			job.Command = p.command()
		}
	}
	return job
}

// localRank describes a rank whose launcher has started task, which may be nil if that is not known.
func (m *machine) localRank(p, task *process) Rank {
	r := Rank{Host: m.host, PID: p.pid, Local: true}
	if task != nil && task != p {
		r.Wrapper = task.pid
	}
	return r
}

func (m *machine) daemon(p *process) snapshot.Daemon {
	return snapshot.Daemon{Name: p.Name, Host: m.host, PID: p.pid, State: p.State()}
}

// fromTables joins a launcher's tables to the processes of this machine.
func (m *machine) fromTables(s *site, source snapshot.Source, tables []table) (jobs []Job) {
	rest := slices.Clone(s.groups)
	for _, t := range tables {
		job := Job{ID: t.id, Launcher: s.launcher.pid, Daemons: []snapshot.Daemon{m.daemon(s.launcher)}, Command: t.procs[0].Exe}
		if t.id == "" {
			job.ID = cmp.Or(s.hydraName(), m.nameAfterDaemon(s.launcher)) // Hydra's daemons know that name when no rank is left
			job.Reach.Unnamed = true
		}
		// A table with no name is that of the launcher's first job.
		if i := slices.IndexFunc(rest, func(g *group) bool { return t.id == "" || g.id == t.id }); i >= 0 {
			job = m.fromProc(rest[i])
			rest = slices.Delete(rest, i, i+1)
		}
		job.Source = source
		m.applyTable(&job, t.procs)
		jobs = append(jobs, job)
	}
	for _, g := range rest {
		jobs = append(jobs, m.fromProc(g))
	}
	return jobs
}

// applyTable uses those entries of a table that agree with the processes. Tables with
// repeated, zero or dead pids occur, and a wrong pid must never be read as a rank.
func (m *machine) applyTable(job *Job, procs []pmixtool.Proc) {
	job.Ranks = append(job.Ranks, make([]Rank, max(len(procs)-len(job.Ranks), 0))...)
	uses := map[int]int{}
	for _, e := range procs {
		if SameHost(e.Host, m.host) {
			uses[e.PID]++
		}
	}
	var wrong []int
	for _, e := range procs {
		if e.Rank < 0 || e.Rank >= len(job.Ranks) {
			continue
		}
		r, p := &job.Ranks[e.Rank], m.byPID[e.PID]
		switch {
		case !SameHost(e.Host, m.host) && r.Local:
			r.Host = e.Host // in a container with a name of its own
		case !SameHost(e.Host, m.host):
			*r = Rank{Host: e.Host, PID: e.PID, Exited: e.Ended}
		case r.Local:
			if p == nil || uses[e.PID] > 1 || !m.byPID[r.PID].under(p) {
				wrong = append(wrong, e.Rank)
			}
		case p != nil && !e.Ended && uses[e.PID] == 1 && m.couldBe(p, e.Rank, job):
			*r = m.localRank(pickRank(p.subtree()), p)
		case e.Ended || (p == nil && e.PID > 0 && uses[e.PID] == 1 && r.Exited):
			*r = Rank{Host: m.host, PID: e.PID, Exited: true}
		default:
			r.Host, wrong = m.host, append(wrong, e.Rank)
		}
	}
	if len(wrong) > 0 {
		job.Notes = append(job.Notes, fmt.Sprintf("the launcher's table gives a repeated, zero, dead or foreign pid for ranks %v; the ranks' own environment was used instead", snapshot.NewRankSet(wrong...)))
	}
}

// couldBe reports whether nothing speaks against p being that rank of the job.
func (m *machine) couldBe(p *process, rank int, job *Job) bool {
	if p.identity.known {
		return p.identity.rank == rank
	}
	return p.pid != job.Launcher && (p.under(m.byPID[job.Launcher]) || p.communicates())
}

// SameHost reports whether a launcher's name for a host means this machine's.
func SameHost(name, own string) bool {
	return name == "" || name == "localhost" || hostlist.Same(name, own)
}
