// Package server is the gRPC API of `pdbg serve`.
package server

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/pdbg/pdbg/agent"
	pdbgv1 "github.com/pdbg/pdbg/api/pdbg/v1"
	"github.com/pdbg/pdbg/cmd/pdbg/internal/supervise"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/snapshot"
)

const defaultInterval = 5 * time.Second

// operations are those that clients may ask for.
var operations = []control.Op{control.Status, control.Detach, control.Halt, control.Continue, control.Next, control.Step,
	control.Finish, control.Break, control.Watch, control.Delete, control.Backtrace, control.Threads, control.SelectFrame,
	control.Up, control.SelectThread, control.Print, control.Locals, control.Until, control.Disable, control.Enable,
	control.Children, control.Assign, control.Describe, control.Complete}

var everyRank = snapshot.RankRange(0, snapshot.MaxRanks)

type debugger struct {
	pdbgv1.UnimplementedDebuggerServer
	session *sharedSession
}

// sharedSession is a session whose clients take turns to diagnose.
type sharedSession struct {
	*agent.Session
	diagnosing sync.Mutex
}

func (s *sharedSession) Diagnose(ctx context.Context, once bool) (*snapshot.Snapshot, error) {
	s.diagnosing.Lock()
	defer s.diagnosing.Unlock()
	return s.Session.Diagnose(ctx, once)
}

// Serve answers for the session at the endpoint until ctx ends.
func Serve(ctx context.Context, at Endpoint, session *agent.Session) error {
	server := grpc.NewServer(at.options...)
	shared := &sharedSession{Session: session}
	pdbgv1.RegisterDebuggerServer(server, &debugger{session: shared})
	pdbgv1.RegisterSnapshotsServer(server, &snapshots{session: shared})
	checks := health.NewServer()
	checks.SetServingStatus(pdbgv1.Debugger_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	checks.SetServingStatus(pdbgv1.Snapshots_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
	defer context.AfterFunc(ctx, server.Stop)()
	return server.Serve(at)
}

func (d *debugger) GetSnapshot(ctx context.Context, req *pdbgv1.GetSnapshotRequest) (*pdbgv1.Snapshot, error) {
	s, err := d.session.Diagnose(ctx, req.Once)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return convertSnapshot(s)
}

func (d *debugger) Control(ctx context.Context, req *pdbgv1.ControlRequest) (*pdbgv1.ControlResponse, error) {
	ranks, err := snapshot.ParseRankSet(req.Ranks)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if ranks.IsZero() {
		ranks = everyRank
	}
	if !slices.Contains(operations, control.Op(req.Op)) {
		return nil, status.Errorf(codes.InvalidArgument, "op %.40q is not one of %v", req.Op, operations)
	}
	request := control.Request{Op: control.Op(req.Op), Job: req.Job, Ranks: ranks, Text: req.Text, Number: int(req.Number),
		Condition: req.Condition, Temporary: req.Temporary, Pending: req.Pending, Message: req.Message,
		Path: req.Path, From: req.From, Count: req.Count, Hex: req.Hex, Brief: req.Brief}
	if req.Frame != nil {
		request.Frame = new(int(*req.Frame))
	}
	replies, err := d.session.Control(ctx, request)
	response := &pdbgv1.ControlResponse{}
	if err != nil {
		response.Error = err.Error()
	} else if len(replies) == 0 {
		return nil, status.Error(codes.NotFound, "no live rank matches that job and those ranks")
	}
	for _, reply := range replies {
		message, err := convert(reply, &pdbgv1.RankReply{})
		if err != nil {
			return nil, err
		}
		response.Replies = append(response.Replies, message)
	}
	return response, nil
}

func (d *debugger) ReadMemory(ctx context.Context, req *pdbgv1.ReadMemoryRequest) (*pdbgv1.ReadMemoryResponse, error) {
	data := make([]byte, min(req.Length, control.MaxRead))
	n, err := d.session.ReadMemory(ctx, req.Job, int(req.Rank), req.Address, data)
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return &pdbgv1.ReadMemoryResponse{Data: data[:n]}, nil
}

// events is what one client has been told.
type events struct {
	stream grpc.ServerStreamingServer[pdbgv1.Event]
	ranks  map[rankID]rankState
}

type rankID struct {
	job  string
	rank int
}

type rankState struct {
	state  control.State
	reason string
	stops  int
	at     snapshot.Frame
}

func (d *debugger) WatchEvents(req *pdbgv1.WatchEventsRequest, stream grpc.ServerStreamingServer[pdbgv1.Event]) error {
	ctx, e := stream.Context(), events{stream: stream, ranks: map[rankID]rankState{}}
	interval := cmp.Or(time.Duration(req.IntervalMs)*time.Millisecond, defaultInterval)
	sendRanks := func() error {
		// A node that does not answer is named in the next snapshot.
		replies, _ := d.session.Control(ctx, control.Request{Op: control.Status, Ranks: everyRank})
		return e.sendRanks(replies)
	}
	err := supervise.Stream(ctx, d.session, interval, sendRanks, e.sendSnapshot)
	if status.Code(err) == codes.Unknown && ctx.Err() == nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return err
}

func (e *events) sendSnapshot(s *snapshot.Snapshot) error {
	message, err := convertSnapshot(s)
	if err != nil {
		return err
	}
	return e.stream.Send(&pdbgv1.Event{Kind: &pdbgv1.Event_Snapshot{Snapshot: message}})
}

func (e *events) sendRanks(replies []control.Reply) error {
	for _, reply := range replies {
		id, now := rankID{reply.Job, reply.Rank}, rankState{state: reply.State, reason: reply.Reason, stops: reply.Stops}
		if reply.Frame != nil {
			now.at = *reply.Frame
		}
		if now == cmp.Or(e.ranks[id], rankState{state: control.Free}) && reply.Output == nil {
			continue
		}
		e.ranks[id] = now
		message, err := convert(reply, &pdbgv1.RankReply{})
		if err == nil {
			err = e.stream.Send(&pdbgv1.Event{Kind: &pdbgv1.Event_Rank{Rank: message}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
