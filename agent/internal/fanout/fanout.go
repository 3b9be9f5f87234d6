// Package fanout connects a front end to one agent on each node, over gRPC with
// mutual TLS. Requests go down a tree of agents and answers are merged on the
// way up. The tree is laid out anew for each request, and routes round agents
// that do not answer.
package fanout

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/pdbg/pdbg/agent/internal/wire"
)

const (
	// width is how many agents one asks directly.
	width = 32
	// loopback is the last of the front end's addresses that an agent tries.
	loopback = "127.0.0.1"
	// bufferSize keeps hundreds of connections cheap. A node's answer fits in four.
	bufferSize = 8 << 10
	// window lets an answer through at once. A fixed one also spares the pings
	// by which gRPC would find its size.
	window = 16 << 20
	// pingAfter is how soon a silent connection is tested; it is gRPC's least.
	pingAfter = 10 * time.Second
)

func newServer(config *tls.Config) *grpc.Server {
	return grpc.NewServer(grpc.Creds(credentials.NewTLS(config)),
		grpc.ReadBufferSize(bufferSize), grpc.WriteBufferSize(4*bufferSize),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2}))
}

// route is the way to an agent or to the front end.
type route struct {
	address string
	// tunnel is nil if the address is one of the network.
	tunnel *tunnel
}

func (r route) dial(config *tls.Config, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	if r.tunnel != nil {
		more = append(more, grpc.WithContextDialer(r.tunnel.dial))
	}
	return grpc.NewClient("passthrough:///"+r.address, append(more,
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy(),
		grpc.WithReadBufferSize(bufferSize), grpc.WithWriteBufferSize(bufferSize),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window), grpc.WithDisableRetry(), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))...)
}

// asker asks other agents, over connections that it keeps.
type asker struct {
	tls *tls.Config

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

func (a *asker) client(to route) (wire.AgentClient, error) {
	address := to.address
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conns[address] == nil {
		conn, err := to.dial(a.tls)
		if err != nil {
			return nil, err
		}
		if a.conns == nil {
			a.conns = map[string]*grpc.ClientConn{}
		}
		a.conns[address] = conn
	}
	return wire.NewAgentClient(a.conns[address]), nil
}

func (a *asker) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, conn := range a.conns {
		conn.Close()
	}
	clear(a.conns)
}

// askAll puts a request to the members before ctx's deadline, and calls got
// with each reply, from several goroutines. It accounts for every member.
func (a *asker) askAll(ctx context.Context, req *wire.Request, members []*wire.Member, got func(*wire.Reply)) {
	if len(members) == 0 {
		return
	}
	var asking sync.WaitGroup
	for branch := range slices.Chunk(members, (len(members)+width-1)/width) {
		asking.Go(func() {
			head, below := branch[0], branch[1:]
			reply, err := a.askOne(ctx, req, head, below)
			if err == nil {
				got(reply)
				return
			}
			got(&wire.Reply{Troubles: []*wire.Trouble{{Host: head.Host, Reason: err.Error(), Lost: true}}})
			if ctx.Err() == nil {
				a.askAll(ctx, req, below, got)
				return
			}
			for _, m := range below {
				got(&wire.Reply{Troubles: []*wire.Trouble{{Host: m.Host, Reason: "it was to be reached through " + head.Host + ", which did not answer"}}})
			}
		})
	}
	asking.Wait()
}

var errSilent = errors.New("its agent did not answer in time")

func (a *asker) askOne(ctx context.Context, req *wire.Request, head *wire.Member, below []*wire.Member) (*wire.Reply, error) {
	client, err := a.client(route{address: head.Address})
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	left := time.Until(deadline)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Give up on a silent agent early enough to ask those below it directly.
	silence := time.AfterFunc(min(left/2, time.Duration(req.SilenceMs)*time.Millisecond), cancel)
	stream, err := client.Ask(ctx, &wire.Request{Op: req.Op, Command: req.Command, Look: req.Look, Earlier: req.Earlier,
		Below: below, SilenceMs: req.SilenceMs, BudgetMs: (left * 4 / 5).Milliseconds()})
	var reply *wire.Reply
	if err == nil {
		reply, err = stream.Recv()
	}
	silence.Stop()
	if reply.GetWorking() {
		reply, err = stream.Recv()
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, errSilent
	}
	return nil, errors.New("its agent cannot be reached: " + status.Convert(err).Message())
}

// replySum adds replies up.
type replySum struct {
	mu    sync.Mutex
	reply wire.Reply
}

func (g *replySum) add(r *wire.Reply) {
	g.mu.Lock()
	defer g.mu.Unlock()
	sum := &g.reply
	sum.Shares = append(sum.Shares, r.Shares...)
	sum.Answers = append(sum.Answers, r.Answers...)
	sum.Logs = append(sum.Logs, r.Logs...)
	sum.Troubles = append(sum.Troubles, r.Troubles...)
	if p, q := r.Heartbeat, sum.Heartbeat; p != nil {
		sum.Heartbeat = &wire.Heartbeat{Seen: p.Seen + q.GetSeen(), Alive: p.Alive + q.GetAlive(),
			IdleMs: max(p.IdleMs, q.GetIdleMs()), Failures: p.Failures + q.GetFailures(), Noticed: p.Noticed || q.GetNoticed()}
	}
}
