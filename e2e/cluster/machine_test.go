package cluster

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// This file gives correct programs a bad network or a bad node. Each healthy twin has the
// same trouble, and the setting that the finding names.

var twoNodes = computeNodes[:2]

// machineJob is a case of machine/nodes.c with two ranks on each of two nodes.
type machineJob struct {
	*cluster
	t     *testing.T
	build mpitest.Build
	env   []string
	name  string
}

// mpichOverOFI keeps MPICH 5 off UCX's TCP, over which a correct job may hang in MPI_Finalize.
var mpichOverOFI = []string{"MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp"}

func newMachineJob(t *testing.T, buildName, name string) *machineJob {
	b, env := build(t, buildName)
	c := newClusterOf(t, twoNodes)
	c.startSSH()
	return &machineJob{c, t, b, append(env, mpichOverOFI...), name}
}

// command takes settings as a finding words them: variables, and then options of the launcher.
func (m *machineJob) command(settings string) []string {
	words := strings.Fields(settings)
	variables := slices.IndexFunc(append(words, ""), func(word string) bool { return !strings.Contains(word, "=") })
	launcher := []string{m.build.Tool("mpirun"), "--host", "n1:2,n2:2", "--bind-to", "none"}
	if m.build.Family == mpitest.MPICH {
		launcher = []string{m.build.Tool("mpiexec"), "-hosts", "n1:2,n2:2"}
	}
	program := m.build.Compile(m.t, "machine/nodes.c", mpitest.SharedCodeFlag(m.t, "machine"))
	return slices.Concat([]string{"env"}, words[:variables], launcher, words[variables:], []string{"-n", "4", "env", "INPUT=/run/input", program, m.name})
}

// dumpUntil starts the job, and dumps it until its first finding is of a kind.
func (m *machineJob) dumpUntil(kind snapshot.Kind) (s *snapshot.Snapshot) {
	job := m.start(m.t, m.env, m.command("")...)
	defer m.end(job)
	var last mpitest.Result
	defer func() {
		if m.t.Failed() {
			m.t.Logf("the last dump: %.3000s%s", last.Stdout, last.Stderr)
		}
	}()
	job.Until("a finding of the kind "+string(kind), func() bool {
		if len(m.running("/nodes\x00", login)) == 0 { // the launcher
			return false
		}
		if last = m.pdbg("dump", "--json", m.pidOn(job)); last.Code == 2 { // it has no rank, and no trouble yet
			return false
		}
		s = last.Snapshot(m.t)
		return len(s.Findings) > 0 && s.Findings[0].Kind == kind
	})
	return s
}

// end also ends what ssh has started for a job.
func (m *machineJob) end(job *mpitest.Job) {
	job.Kill()
	for _, name := range []string{"orted", "prted", "hydra_pmi_proxy", "/nodes\x00"} {
		signalAll(m.running(name, m.nodes...), 9)
	}
}

func (m *machineJob) under(settings string, flags ...string) (*snapshot.Snapshot, *mpitest.Job) {
	saved := filepath.Join(m.dir, "run.json")
	job := m.start(m.t, m.env, slices.Concat([]string{mpitest.Binary(m.t), "run", "-o", saved}, flags, []string{"--"}, m.command(settings))...)
	job.Wait()
	m.end(job)
	s, err := snapshot.Load(saved)
	mpitest.Must(m.t, err)
	return s, job
}

func (m *machineJob) wantCured(settings string) {
	m.t.Helper()
	s, job := m.under(settings, "--timeout", "30s")
	if job.Wait() != 0 || len(s.Findings)+len(s.Warnings) > 0 {
		m.t.Errorf("with %q the job is %s\n%s", settings, s.Verdict, &job.Stderr)
	}
}

// wantSaid checks a stalled job's one finding, and returns the part of its advice that a pattern's group matches.
func wantSaid(t *testing.T, s *snapshot.Snapshot, kind snapshot.Kind, summary, cure string) string {
	t.Helper()
	if len(s.Findings) == 0 {
		t.Fatalf("the job is %s, with no finding", s.Verdict)
	}
	f := s.Findings[0]
	t.Logf("%v: %s %s", f.Ranks, f.Summary, f.Advice)
	named := regexp.MustCompile(cure).FindStringSubmatch(f.Advice)
	if s.Verdict != snapshot.Stalled || len(s.Findings) != 1 || f.Kind != kind || !regexp.MustCompile(summary).MatchString(f.Summary) || named == nil {
		t.Fatalf("the job is %s, with %+v", s.Verdict, s.Findings)
	}
	return named[len(named)-1]
}

// dropIncoming lets in only ssh, and the ports that the advice gives as an example.
func (c *cluster) dropIncoming(nodes ...string) {
	mpitest.NeedPrograms(c.t, "nft")
	rules := c.write("rules", `table inet f { chain in { type filter hook input priority 0; policy drop;
		iifname lo accept; ct state established,related accept; tcp dport { 22, 50000-50999 } accept; }; }`+"\n")
	for _, node := range nodes {
		c.sh(node, "nft -f "+rules)
	}
	// Otherwise the kernel may pick one of those by itself.
	for _, node := range append([]string{login}, c.nodes...) {
		c.sh(node, "echo 32768 49999 >/proc/sys/net/ipv4/ip_local_port_range")
	}
}

func eachBuild(t *testing.T, names []string, test func(t *testing.T, name string)) {
	for _, name := range mpitest.Sample(t, 1, names) {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func cureFor(t *testing.T, s *snapshot.Snapshot, summary string) string {
	t.Helper()
	return strings.TrimSuffix(wantSaid(t, s, snapshot.Unreachable, summary, `name it, as with (\S+ \S+ \S+ --\S+ \S+ \d+|--\S+ \S+ [\d-]+|\S+)`), ".")
}

func TestFirewallKeepsDaemonsFromCallingBack(t *testing.T) {
	const summary = `^The launcher's (orted|prted|hydra_pmi_proxy) \(pid \d+ on n.\) cannot connect to 10\.77\.0\.1:\d+, which is eth0 of login.*No rank has started there`
	eachBuild(t, []string{"openmpi-system", "openmpi-5", "mpich-5"}, func(t *testing.T, name string) {
		m := newMachineJob(t, name, "exchange")
		m.dropIncoming(login)
		s := m.dumpUntil(snapshot.Unreachable)
		mpitest.Record(t, "machine", "firewall-"+name, s)
		cure := cureFor(t, s, summary)
		if mpitest.Soak() || (mpitest.Full() && name == "openmpi-system") {
			s, _ = m.under("", "--hang-after", "1s", "--end-stalled", "1s", "--timeout", "40s")
			cureFor(t, s, summary)
		}
		m.wantCured(cure)
	})
}

func TestFirewallKeepsRanksApart(t *testing.T) {
	mpitest.OnlyInFull(t)
	eachBuild(t, []string{"openmpi-5"}, func(t *testing.T, name string) {
		m := newMachineJob(t, name, "exchange")
		m.dropIncoming(twoNodes...)
		s := m.dumpUntil(snapshot.Unreachable)
		m.wantCured(cureFor(t, s, `Rank \d on n. cannot connect to 10\.77\.0\.[23]:\d+, which is eth0 of n.`))
	})
}

func TestNodesShareAnAddress(t *testing.T) {
	eachBuild(t, []string{"openmpi-system", "openmpi-5"}, func(t *testing.T, name string) {
		m := newMachineJob(t, name, "exchange")
		for _, node := range twoNodes {
			m.sh(node, "ip link add docker0 type bridge && ip address add 172.17.0.1/16 dev docker0 && ip link set docker0 up")
		}
		s := m.dumpUntil(snapshot.Unreachable)
		mpitest.Record(t, "machine", "docker0-"+name, s)
		cures := wantSaid(t, s, snapshot.Unreachable, `each have the address 172\.17\.0\.1, on docker0`, `with (--mca btl_tcp_if_exclude lo,docker0 or --mca btl_tcp_if_include eth0)`)
		for _, cure := range mpitest.Sample(t, 1, strings.Split(cures, " or ")) {
			m.wantCured(cure)
		}
	})
}

// resolve gives a node a hosts file of its own, in which a name stands for loopback.
func (c *cluster) resolve(node, name string) {
	c.sh(node, fmt.Sprintf("(echo 127.0.1.1 %s; grep -vw %[1]s /etc/hosts) >/run/hosts && mount --bind /run/hosts /etc/hosts", name))
}

// MPICH 4.0 waits for ever for a daemon that has failed; 5 ends the job.
func TestTheLaunchersNameResolvesToLoopback(t *testing.T) {
	m := newMachineJob(t, "mpich-system", "compute")
	m.resolve("n2", login)
	s := m.dumpUntil(snapshot.Unreachable)
	cure := wantSaid(t, s, snapshot.Unreachable, `On n2, the launcher's host name login resolves to the loopback address 127\.0\.1\.1`, `start the job with (-iface eth0)`)
	job := m.start(t, m.env, m.command(cure)...)
	job.Await("is pid", 4)
	if s = m.pdbg("dump", "--json", m.pidOn(job)).Snapshot(t); s.Verdict != snapshot.Running || len(s.Findings)+len(s.Warnings) > 0 {
		t.Errorf("with %q the job is %s, with %+v and %+v", cure, s.Verdict, s.Findings, s.Warnings)
	}
}

// gloo listens on the address that its node's name resolves to.
func TestRanksListenOnLoopback(t *testing.T) {
	mpitest.OnlyInFull(t)
	torchrun := mpitest.NewestPyTorch.Tool(t, "torchrun")
	_, env := build(t, "openmpi-5")
	c := newCluster(t)
	c.startSlurm()
	for _, node := range twoNodes {
		c.resolve(node, node)
	}
	start := func(setting, port string) *mpitest.Job {
		return c.start(t, env, "srun", "--overlap", "--nodelist=n1,n2", "--ntasks=2", "sh", "-c", "exec env "+setting+" "+torchrun+
			" --nnodes 2 --node-rank $SLURM_PROCID --master-addr 10.77.0.2 --master-port "+port+" "+mpitest.Source("machine/group.py"))
	}
	job := start("", "29500")
	job.Until("one rank to give up", func() bool { return strings.Contains(job.Stderr.String(), "connectFullMesh failed") })
	s := c.pdbg("dump", "--json", c.pidOn(job)).Snapshot(t)
	// Once the rank that gave up has exited, a second finding proves that the other cannot go on.
	if f := s.Findings; len(f) == 0 || f[0].Kind != snapshot.Unreachable || !strings.Contains(f[0].Advice, "GLOO_SOCKET_IFNAME") ||
		!strings.Contains(f[0].Summary, "resolves to the loopback address 127.0.1.1, and its ranks listen only there") {
		t.Errorf("the job is %s, with %+v", s.Verdict, f)
	}
	signalAll(c.running("group.py", twoNodes...), 9)
	job.Wait()
	if cured := start("GLOO_SOCKET_IFNAME=eth0", "29501"); cured.Wait() != 0 {
		t.Errorf("the setting has not cured the job\n%s", &cured.Stderr)
	}
}

func TestTheOddNodeIsNamedFirst(t *testing.T) {
	m := newMachineJob(t, "openmpi-5", "read_input")
	m.sh("n1", "touch /run/input")
	s := m.dumpUntil(snapshot.Straggler)
	mpitest.Record(t, "machine", "odd_node", s)
	wantSaid(t, s, snapshot.Straggler, `^The trouble is with every rank of node n2, and with no other\. Ranks 2-3 are`, `--exclude=n2`)
	if hosts := s.Findings[0].Hosts; !slices.Equal(hosts, []string{"n2"}) {
		t.Errorf("the hosts are %q", hosts)
	}
	m.sh("n2", "touch /run/input")
	m.wantCured("")
}
