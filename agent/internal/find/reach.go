package find

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/pmixtool"
	"github.com/pdbg/pdbg/snapshot"
)

// Reach is how to get to a job's ranks on other machines.
type Reach struct {
	// Hosts are the other machines, as far as they are known.
	Hosts []string
	// PMIx is set if the launcher can start daemons there.
	PMIx *pmixtool.Server
	// Env is the launcher's environment or else a rank's, which says what scheduler
	// the job runs under.
	Env procfs.Environ
	// Unnamed is set when the job's id may not be the one that its ranks have.
	Unnamed bool
}

func (s *site) server() pmixtool.Server {
	server := pmixtool.Server{PID: s.launcher.pid}
	if len(s.groups) > 0 {
		server.TmpDir = s.groups[0].env().Get("PMIX_SERVER_TMPDIR")
	}
	return server
}

func (s *site) hydraName() string {
	for _, p := range s.launcher.subtree() {
		if name := p.hydraName(); name != "" {
			return name
		}
		if name := p.intelName(); name != "" {
			return name
		}
	}
	return ""
}

// openRTEDaemon matches the number that Open MPI 4 gives its daemons as a job. The next is that of its ranks.
var openRTEDaemon = regexp.MustCompile(`orted .*ess_base_jobid "?(\d+)`)

func (s *site) openRTEName() string {
	for _, p := range s.launcher.subtree() {
		if m := openRTEDaemon.FindStringSubmatch(strings.Join(p.args(), " ")); m != nil {
			daemons, _ := strconv.ParseUint(m[1], 10, 32) // one that is too large names no job
			return strconv.FormatUint(daemons+1, 10)
		}
	}
	return ""
}

func (m *machine) reach(s *site, job *Job) Reach {
	r := job.Reach
	unplaced, seen := len(job.Ranks) == 0, map[string]bool{}
	for _, at := range job.Ranks {
		unplaced = unplaced || at.Host == ""
		if !at.Local && !SameHost(at.Host, m.host) && !seen[at.Host] {
			seen[at.Host], r.Hosts = true, append(r.Hosts, at.Host)
		}
	}
	// The launcher knows the allocation; failing that, a rank does.
	var source *process
	for _, at := range job.Ranks {
		source = m.byPID[at.PID]
		if at.Local {
			break
		}
		source = nil
	}
	if s.launcher != nil && s.launcher.env != "" && !s.launcher.servesScheduler() {
		source = s.launcher
	}
	if source == nil {
		return r
	}
	if unplaced {
		hosts := source.hostArguments()
		if hosts == nil {
			hosts = AllocatedHosts(source.env.Get)
		}
		r.Hosts = append(r.Hosts, hosts...)
	}
	if job.Source == snapshot.SourcePMIx {
		server := s.server()
		r.PMIx = &server
	}
	r.Env = source.env
	return r
}

// hostArguments returns the hosts that a launcher's command line names. Hydra
// overwrites its arguments, so its hosts are taken from its ssh children.
func (p *process) hostArguments() (logins []string) {
	for _, child := range p.subtree() {
		args := child.args()
		i := slices.IndexFunc(args, hydraDaemon.MatchString)
		if i > 1 && child.Name != "srun" && !child.isLauncher() && hostlist.Valid(args[i-1]) {
			logins = append(logins, args[i-1])
		}
	}
	// Intel's daemons log in to further nodes themselves, so its arguments count too. So do Hydra's once a login has ended.
	if slices.ContainsFunc(p.subtree(), func(q *process) bool { return q.intelName() != "" }) || p.isHydraWithLostChild() {
		return append(logins, p.hostOptions()...)
	}
	if logins != nil {
		return logins
	}
	return p.hostOptions()
}

var hydraDaemon = regexp.MustCompile(`hydra_(pmi|bstrap)_proxy`)

// hostOptions returns the hosts that a launcher's options name. Each program of its command may have
// its own; a second such option before the next colon is the program's.
func (p *process) hostOptions() (all []string) {
	args, named := p.args(), false
	for i := 1; i+1 < len(args) && p.isLauncher(); i++ {
		if args[i] == ":" {
			named = false
		}
		if !named {
			var hosts []string
			hosts, named = p.hostOption(args[i], args[i+1:])
			all = append(all, hosts...)
		}
	}
	return all
}

// hostOption returns the hosts that an argument names, if it is such an option.
func (p *process) hostOption(option string, rest []string) (hosts []string, ok bool) {
	switch strings.TrimLeft(option, "-") {
	case "hosts", "host", "H", "hostlist":
		hosts, _ = hostlist.Parse(rest[0])
		if p.intelName() != "" || p.isHydraWithLostChild() {
			hosts = append(hosts, p.splitHosts(rest[1:])...)
		}
		return hosts, true
	case "f", "hostfile", "machinefile":
		path := rest[0]
		if !filepath.IsAbs(path) {
			path = procfs.Path(p.pid, "cwd/"+path)
		}
		hosts, _ = hostlist.ReadFile(path)
		return hosts, true
	}
	return nil, false
}

// AllocatedHosts returns the nodes that a scheduler's variables name, or nil.
func AllocatedHosts(getenv func(string) string) []string {
	for _, name := range []string{"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE", "PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "COBALT_NODEFILE", "PE_HOSTFILE"} {
		if hosts, _ := hostlist.ReadFile(getenv(name)); hosts != nil {
			return hosts
		}
	}
	hosts, _ := hostlist.Parse(cmp.Or(getenv("SLURM_STEP_NODELIST"), getenv("SLURM_JOB_NODELIST"), getenv("LSB_HOSTS")))
	return hosts
}

// loginName matches the commands by which launchers get to other nodes.
var loginName = regexp.MustCompile(`^(ssh|rsh|srun|qrsh|blaunch|pbs_tmrsh)$`)

// MultiNodeJobs returns the jobs below a process that have ranks on other machines.
// It queries a launcher only if there is a sign of other nodes. It never queries
// an mpirun whose job is known, since a query can hang one that is exiting.
func MultiNodeJobs(ctx context.Context, under int, known []Job) []Job {
	m, err := scan()
	if err != nil || m.byPID[under] == nil {
		return nil
	}
	var jobs []Job
	for _, s := range m.sites() {
		if s.launcher == nil || !s.launcher.under(m.byPID[under]) {
			continue
		}
		if s.launcher.Name == "prterun" && slices.ContainsFunc(known, func(j Job) bool { return j.Launcher == s.launcher.pid }) {
			continue
		}
		elsewhere := func(host string) bool { return !SameHost(host, m.host) }
		sign := slices.ContainsFunc(s.launcher.subtree(), func(p *process) bool { return loginName.MatchString(p.Name) }) ||
			slices.ContainsFunc(s.launcher.hostArguments(), elsewhere) || slices.ContainsFunc(AllocatedHosts(os.Getenv), elsewhere)
		if len(s.groups) > 0 {
			sign = slices.ContainsFunc(s.groups, func(g *group) bool { return g.identity.localSize != g.identity.size })
		}
		if sign {
			found := m.describeAll(ctx, []*site{s})
			jobs = append(jobs, slices.DeleteFunc(found, func(j Job) bool { return !slices.ContainsFunc(j.Reach.Hosts, elsewhere) })...)
		}
	}
	return jobs
}
