package fanout

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/agent/internal/sampling"
	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/internal/base/logging"
	"github.com/pdbg/pdbg/internal/base/mtls"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// joinTimeout is how long an agent tries to reach its front end.
const joinTimeout = time.Minute

// JoinToken is what an agent needs to join. It holds a secret.
type JoinToken struct {
	Key mtls.Key
	// Addresses are the front end's, the likeliest first.
	Addresses []string
	// Host is the name to join under; if empty, the node's own.
	Host string
	// MayTunnel is set if the front end is at the other end of standard input and output.
	MayTunnel bool
	// Patience is how long such an agent waits for a connection before it uses those.
	Patience time.Duration
}

// LogValue keeps the secret out of logs.
func (JoinToken) LogValue() slog.Value { return slog.StringValue("(secret)") }

// Backend is one node's ranks, as node.Node offers them.
type Backend interface {
	Look(context.Context) ([]snapshot.Job, error)
	LookAtEnd(context.Context) ([]snapshot.Job, error)
	Sample(context.Context, sampling.Request) []snapshot.Job
	Heartbeat(context.Context) (node.Heartbeat, error)
	Control(ctx context.Context, command []byte) ([]byte, error)
	Terminate(top procfs.Lifetime, timeout time.Duration)
	Close()
}

// Machine returns a name that two processes share only if they see the same
// processes.
func Machine() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	host, _ := os.Hostname()
	return strings.Join([]string{strings.TrimSpace(string(boot)), namespace, host}, " ")
}

// agent answers for one node and for those below it.
type agent struct {
	wire.UnimplementedAgentServer
	asker
	host string
	// ready is closed once backend is set.
	ready   chan struct{}
	backend Backend
	log     logging.Buffer
	// sent is nil before the first look.
	sent atomic.Pointer[answers]
}

// ErrNoConnection is in the chain of Serve's error if either end cannot connect to
// the other. The agent has done nothing yet.
var ErrNoConnection = errors.New("there is no connection between this node and the one where pdbg runs")

// Serve is the life of an agent: it joins the front end, opens the backend
// that the plan calls for, and answers until the front end or ctx ends.
func Serve(ctx context.Context, in JoinToken, machine string, open func(*wire.Plan) Backend) error {
	config, err := in.Key.TLS()
	if err != nil {
		return fmt.Errorf("the join token is damaged: %w", err)
	}
	patience := joinTimeout / 4 // a launcher does not exit before its debugger daemons
	if in.MayTunnel {
		patience = in.Patience
	}
	address, own, err := reach(ctx, in.Addresses, config, patience)
	if err != nil {
		return err
	}
	// Listen only on the network by which the front end is reached.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: own})
	if err != nil {
		return err
	}
	hello := &wire.Hello{Host: in.Host, Machine: machine, Port: uint32(listener.Addr().(*net.TCPAddr).Port)}
	return serve(ctx, config, listener, route{address: address}, hello, open)
}

// ServeTunnelled is Serve for an agent that talks over a remote shell's input and output.
func ServeTunnelled(ctx context.Context, token JoinToken, in io.Reader, out io.Writer, open func(*wire.Plan) Backend) error {
	config, err := token.Key.TLS()
	if err != nil {
		return fmt.Errorf("the join token is damaged: %w", err)
	}
	t, err := openTunnel(token.Host, in, out, yamux.Server)
	if err != nil {
		return err
	}
	return serve(ctx, config, t, route{t.String(), t}, &wire.Hello{Host: token.Host, Machine: Machine()}, open)
}

func serve(ctx context.Context, config *tls.Config, listener net.Listener, toFront route, hello *wire.Hello, open func(*wire.Plan) Backend) error {
	a := &agent{asker: asker{tls: config}, host: hello.Host, ready: make(chan struct{})}
	defer a.close()
	server := newServer(config)
	wire.RegisterAgentServer(server, a)
	go func() { _ = server.Serve(listener) }() // it returns when it is stopped
	defer server.Stop()

	front, err := toFront.dial(config, grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: 2 * pingAfter}))
	if err != nil {
		return err
	}
	defer front.Close()
	lifeline, err := wire.NewFrontClient(front).Join(ctx, hello)
	if err != nil {
		return err
	}
	plan, err := lifeline.Recv()
	if status.Code(err) == codes.FailedPrecondition {
		return fmt.Errorf("%w: %s", ErrNoConnection, status.Convert(err).Message())
	} else if err != nil {
		return nil //nolint:nilerr // the front end does not need this agent
	}
	if plan.Log {
		logging.To(&a.log)
		slog.Debug("the agent is ready", "pid", os.Getpid(), "front_end", toFront.address, "jobs", plan.JobIds, "within", plan.Within, "any", plan.Any)
	}
	a.backend = open(plan)
	defer a.backend.Close()
	close(a.ready)
	_, _ = lifeline.Recv() // the agent exits when this stream ends, for whatever reason
	return nil
}

// reach returns the first of the front end's addresses at which the TLS
// handshake succeeds, and this node's address on that network.
func reach(ctx context.Context, addresses []string, config *tls.Config, patience time.Duration) (address string, own net.IP, err error) {
	const stagger = 300 * time.Millisecond
	// A busy front end is slow to shake hands, but its kernel accepts at once.
	ctx, cancel := context.WithTimeout(ctx, min(4*patience, joinTimeout))
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt, len(addresses))
	for next, pending := 0, 0; next < len(addresses) || pending > 0; {
		if next < len(addresses) {
			go func(address string) {
				conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
				if err == nil {
					secured := tls.Client(conn, config)
					defer secured.Close()
					err = secured.HandshakeContext(ctx)
				}
				attempts <- attempt{conn, err}
			}(addresses[next])
			next, pending = next+1, pending+1
		}
		select {
		case a := <-attempts:
			pending--
			if a.err == nil {
				return a.conn.RemoteAddr().String(), a.conn.LocalAddr().(*net.TCPAddr).IP, nil
			}
			if err == nil || strings.Contains(err.Error(), loopback) {
				err = a.err // one reason will do, and the loopback's says least
			}
		case <-time.After(stagger):
		}
	}
	return "", nil, fmt.Errorf("%w: %w", ErrNoConnection, err)
}

func (a *agent) Ask(req *wire.Request, stream grpc.ServerStreamingServer[wire.Reply]) error {
	sent := make(chan struct{})
	// If the answer is slow, a keep-alive reply tells the asker that this agent lives.
	keepAlive := time.AfterFunc(time.Duration(min(req.BudgetMs, req.SilenceMs))*time.Millisecond/8, func() {
		defer close(sent)
		_ = stream.Send(&wire.Reply{Working: true}) // if that fails, so does the answer
	})
	reply, err := a.answer(stream.Context(), req)
	if !keepAlive.Stop() {
		<-sent
	}
	if err != nil {
		return err
	}
	return stream.Send(reply)
}

// answer merges this node's answer with those of the nodes below it.
func (a *agent) answer(ctx context.Context, req *wire.Request) (_ *wire.Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(req.BudgetMs)*time.Millisecond)
	defer cancel()
	var sum replySum
	var below sync.WaitGroup
	below.Go(func() { a.askAll(ctx, req, req.Below, sum.add) })
	// A look can hang on a file system; the others' answers must not wait for it.
	own := make(chan *wire.Reply, 1)
	go func() {
		<-a.ready
		reply, err := a.do(ctx, req)
		if err != nil {
			reply.Troubles = append(reply.Troubles, &wire.Trouble{Host: a.host, Reason: err.Error()})
		}
		own <- reply
	}()
	select {
	case reply := <-own:
		sum.add(reply)
	case <-ctx.Done():
		sum.add(&wire.Reply{Troubles: []*wire.Trouble{{Host: a.host, Reason: "its look did not finish in time"}}})
	}
	lines := a.log.Take()
	if len(lines) > 0 {
		sum.add(&wire.Reply{Logs: []*wire.Log{{Host: a.host, Lines: lines}}})
	}
	below.Wait()
	if len(sum.reply.Shares) > 1 {
		sum.reply.Shares, err = condense(sum.reply.Shares)
	}
	return &sum.reply, err
}

func (a *agent) do(ctx context.Context, req *wire.Request) (*wire.Reply, error) {
	reply, look := &wire.Reply{}, a.backend.Look
	switch req.Op {
	case wire.Op_OP_HEARTBEAT:
		p, err := a.backend.Heartbeat(ctx)
		reply.Heartbeat = &wire.Heartbeat{Seen: int64(p.Seen), Alive: int64(p.Alive), IdleMs: p.Idle.Milliseconds(), Failures: int64(p.Failures), Noticed: p.Noticed}
		return reply, err
	case wire.Op_OP_END:
		a.backend.Terminate(procfs.Lifetime{}, time.Duration(req.BudgetMs)*time.Millisecond/2)
		return reply, nil
	case wire.Op_OP_CONTROL:
		answer, err := a.backend.Control(ctx, req.Command)
		if err == nil {
			reply.Answers = [][]byte{answer}
		}
		return reply, err
	case wire.Op_OP_SAMPLE:
		var request sampling.Request
		if err := json.Unmarshal(req.Command, &request); err != nil {
			return reply, err
		}
		for _, part := range a.backend.Sample(ctx, request) {
			reply.Shares = append(reply.Shares, &wire.Share{Common: commonCodec.Pack(&part)})
		}
		return reply, nil
	case wire.Op_OP_ENDINGS:
		look = a.backend.LookAtEnd
	}
	parts, err := look(ctx)
	earlier, now := a.sent.Load(), newAnswers(req.Look)
	if earlier == nil || earlier.look != req.Earlier {
		earlier = newAnswers(0)
	}
	for _, part := range parts {
		reply.Shares = append(reply.Shares, pack(a.host, part, earlier, now))
	}
	a.sent.Store(now)
	return reply, err
}
