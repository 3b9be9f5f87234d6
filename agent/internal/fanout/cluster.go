package fanout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/agent/internal/sampling"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/internal/base/hostlist"
	"github.com/pdbg/pdbg/internal/base/logging"
	"github.com/pdbg/pdbg/internal/base/mtls"
	"github.com/pdbg/pdbg/snapshot"
)

// retryAfter is how long a node that did not answer is left out, so that it
// does not cost a deadline at every look.
const retryAfter = 30 * time.Second

// controlFactor lengthens the deadline for run control and for sampling, which have
// each rank's debug information read.
const controlFactor = 8

// Cluster is the front end's side: the nodes, and the agents that have joined.
type Cluster struct {
	wire.UnimplementedFrontServer
	asker
	plan      *wire.Plan
	timeout   time.Duration
	joinToken JoinToken
	server    *grpc.Server
	// Joined gets a token whenever an agent joins.
	Joined chan struct{}
	// received is the answers to the last of the looks, or nil.
	received atomic.Pointer[answers]
	looks    atomic.Uint64

	mu       sync.Mutex
	nodes    map[string]*member // by short name
	machines map[string]bool
}

type member struct {
	host string
	// address is empty until the agent joins, and after it has gone.
	address string
	// alias is set for another name of a machine that is covered already.
	alias  bool
	joined bool
	// tunnelled is set if only the front end can reach the agent.
	tunnelled bool
	// attempts say how each way to start it went; trouble is why it is missing.
	attempts []attempt
	trouble  string
	lost     time.Time
}

type attempt struct{ way, outcome string }

// Listen waits for the agents of the hosts, at an address of this machine or,
// if that is empty, at all of them. A node must give each answer within timeout.
func Listen(address string, hosts []string, plan *wire.Plan, timeout time.Duration) (*Cluster, error) {
	key, err := mtls.New()
	if err != nil {
		return nil, err
	}
	config, err := key.TLS()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return nil, err
	}
	c := &Cluster{asker: asker{tls: config}, plan: plan, timeout: timeout, joinToken: JoinToken{Key: key, Patience: timeout / 8}, server: newServer(config),
		Joined: make(chan struct{}, 1), nodes: map[string]*member{}, machines: map[string]bool{Machine(): true}}
	for _, host := range hosts {
		c.nodes[hostlist.Short(host)] = &member{host: host, trouble: "its agent did not start in time"}
	}
	names := []string{address}
	if address == "" {
		names = ownAddresses()
	}
	for _, name := range names {
		c.joinToken.Addresses = append(c.joinToken.Addresses, net.JoinHostPort(name, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	}
	slog.Debug("listening for agents", "addresses", c.joinToken.Addresses)
	wire.RegisterFrontServer(c.server, c)
	go func() { _ = c.server.Serve(listener) }() // it returns when it is stopped
	return c, nil
}

// ownAddresses lists the ways to this machine. A cluster's own name service
// usually knows the best.
func ownAddresses() (names []string) {
	if host, err := os.Hostname(); err == nil {
		names = append(names, host)
	}
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return append(names, loopback)
}

// JoinToken returns what an agent needs to join, under that name if it is not empty.
func (c *Cluster) JoinToken(host string) JoinToken {
	in := c.joinToken
	in.Host = host
	return in
}

// Address is the likeliest of those at which agents are awaited.
func (c *Cluster) Address() string { return c.joinToken.Addresses[0] }

// routeTo returns the way to an agent that is joining, once that is known to be open.
func (c *Cluster) routeTo(from net.Addr, hello *wire.Hello) (route, error) {
	if t, ok := from.(*tunnel); ok {
		to := route{fmt.Sprintf("%s-%p", t, t), t}
		_, err := c.client(to) // requests find it by its address
		return to, err
	}
	to := route{address: net.JoinHostPort(from.(*net.TCPAddr).IP.String(), strconv.Itoa(int(hello.Port)))}
	probe, err := net.DialTimeout("tcp", to.address, c.timeout/4)
	if err == nil {
		probe.Close()
	}
	return to, err
}

// Join implements the Front service.
func (c *Cluster) Join(hello *wire.Hello, lifeline grpc.ServerStreamingServer[wire.Plan]) error {
	from, _ := peer.FromContext(lifeline.Context())
	to, err := c.routeTo(from.Addr, hello)
	if err != nil {
		c.RecordAttempt(hello.Host, "connecting", "an agent started, but takes no connections: "+err.Error())
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	m := c.admit(hello, to)
	slog.Debug("an agent joined", "node", hello.Host, "address", from.Addr.String(), "needed", m != nil)
	select {
	case c.Joined <- struct{}{}:
	default:
	}
	if m == nil {
		return nil
	}
	err = lifeline.Send(c.plan)
	<-lifeline.Context().Done()
	slog.Debug("an agent left", "node", hello.Host)
	c.mu.Lock()
	defer c.mu.Unlock()
	m.address, m.trouble = "", "its agent has gone, perhaps with the node"
	return err
}

// admit returns the node that an agent is for, or nil if it is not needed.
func (c *Cluster) admit(hello *wire.Hello, to route) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.nodes[hostlist.Short(hello.Host)]
	if m == nil || m.address != "" {
		return nil
	}
	m.alias = c.machines[hello.Machine]
	if m.alias {
		return nil
	}
	c.machines[hello.Machine], m.joined, m.address, m.trouble = true, true, to.address, ""
	m.tunnelled = to.tunnel != nil
	return m
}

// Missing returns the hosts whose agents have not joined.
func (c *Cluster) Missing() (hosts []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.nodes {
		if m.address == "" && !m.alias {
			hosts = append(hosts, m.host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// RecordAttempt notes how one way to start a host's agent has gone so far. The notes
// say why the host is missing, for as long as no agent joins.
func (c *Cluster) RecordAttempt(host, way, outcome string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.nodes[hostlist.Short(host)]
	if m == nil || m.joined {
		return
	}
	i := slices.IndexFunc(m.attempts, func(a attempt) bool { return a.way == way })
	if i < 0 {
		i, m.attempts = len(m.attempts), append(m.attempts, attempt{way: way})
	}
	m.attempts[i].outcome = outcome
	var outcomes []string
	for _, a := range m.attempts {
		outcomes = append(outcomes, a.outcome)
	}
	m.trouble = strings.Join(outcomes, "; ")
}

// LogAttempts logs each way that was tried for a node whose agent did not come by it.
func (c *Cluster) LogAttempts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.nodes {
		failed := m.attempts
		if m.joined || m.alias {
			failed = failed[:max(len(failed)-1, 0)]
		}
		for _, a := range failed {
			slog.Debug("an agent did not start", "node", m.host, "reason", a.outcome)
		}
	}
}

// Close stops the agents.
func (c *Cluster) Close() {
	c.server.Stop()
	c.close()
}

// Troubles says, by host, why a node is missing from an answer.
type Troubles map[string]string

func (c *Cluster) ask(ctx context.Context, req *wire.Request) (*wire.Reply, Troubles) {
	troubles := Troubles{}
	var members, tunnelled []*wire.Member
	c.mu.Lock()
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		switch m := c.nodes[name]; {
		case m.alias:
		case m.address == "" || time.Since(m.lost) < retryAfter:
			troubles[m.host] = m.trouble
		case m.tunnelled:
			tunnelled = append(tunnelled, &wire.Member{Host: m.host, Address: m.address})
		default:
			members = append(members, &wire.Member{Host: m.host, Address: m.address})
		}
	}
	c.mu.Unlock()

	timeout := c.timeout
	req.SilenceMs = (timeout / 2).Milliseconds()
	if req.Op == wire.Op_OP_CONTROL || req.Op == wire.Op_OP_SAMPLE {
		timeout *= controlFactor
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var sum replySum
	var asking sync.WaitGroup
	for _, m := range tunnelled {
		asking.Go(func() { c.askAll(bounded, req, []*wire.Member{m}, sum.add) })
	}
	c.askAll(bounded, req, members, sum.add)
	asking.Wait()
	for _, log := range sum.reply.Logs {
		for _, line := range log.Lines {
			logging.Relay(line, "node", log.Host)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range sum.reply.Troubles {
		slog.Debug("a node failed to answer", "node", t.Host, "request", req.Op, "reason", t.Reason)
		if m := c.nodes[hostlist.Short(t.Host)]; m != nil {
			troubles[m.host] = t.Reason
			if t.Lost && ctx.Err() == nil {
				m.lost, m.trouble = time.Now(), cmp.Or(t.Reason, m.trouble)
			}
		}
	}
	return &sum.reply, troubles
}

// Look returns the nodes' part of each job, as classes; with endings, as node.LookAtEnd does.
func (c *Cluster) Look(ctx context.Context, endings bool) ([]snapshot.Job, Troubles, error) {
	earlier, now := cmp.Or(c.received.Load(), newAnswers(0)), newAnswers(c.looks.Add(1))
	req := &wire.Request{Op: wire.Op_OP_LOOK, Look: now.look, Earlier: earlier.look}
	if endings {
		req.Op = wire.Op_OP_ENDINGS
	}
	reply, troubles := c.ask(ctx, req)
	parts, err := unpack(reply.Shares, earlier, now)
	if err != nil || len(reply.Troubles) > 0 {
		now = nil // an agent may have sent what did not arrive
	}
	c.received.Store(now)
	return parts, troubles, err
}

// Sample is node.Sample over the nodes that answer. The next look says which do not.
func (c *Cluster) Sample(ctx context.Context, request sampling.Request) (parts []snapshot.Job, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, _ := c.ask(ctx, &wire.Request{Op: wire.Op_OP_SAMPLE, Command: encoded})
	jobs, err := join(reply.Shares)
	for _, job := range jobs {
		parts = append(parts, job.common)
	}
	return parts, err
}

// Heartbeat is node.Heartbeat over the nodes that answer.
func (c *Cluster) Heartbeat(ctx context.Context) (node.Heartbeat, Troubles) {
	reply, troubles := c.ask(ctx, &wire.Request{Op: wire.Op_OP_HEARTBEAT})
	p := reply.Heartbeat
	return node.Heartbeat{Seen: int(p.GetSeen()), Alive: int(p.GetAlive()), Idle: time.Duration(p.GetIdleMs()) * time.Millisecond, Failures: int(p.GetFailures()), Noticed: p.GetNoticed()}, troubles
}

// Control gives every node a debugger command, and returns their answers.
func (c *Cluster) Control(ctx context.Context, command []byte) ([][]byte, Troubles) {
	reply, troubles := c.ask(ctx, &wire.Request{Op: wire.Op_OP_CONTROL, Command: command})
	return reply.Answers, troubles
}

// Terminate has every node end its part of the jobs.
func (c *Cluster) Terminate(ctx context.Context) { c.ask(ctx, &wire.Request{Op: wire.Op_OP_END}) }
