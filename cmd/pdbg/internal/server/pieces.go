package server

import (
	"cmp"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pdbgv1 "github.com/pdbg/pdbg/api/pdbg/v1"
	"github.com/pdbg/pdbg/snapshot"
)

// pieceSize is well below the 4 MiB that clients take by default.
const pieceSize = 1 << 20

type snapshots struct {
	pdbgv1.UnimplementedSnapshotsServer
	session *sharedSession
	// streamed is what StreamSnapshot made last, or nil.
	streamed atomic.Pointer[snapshot.Snapshot]
}

func (d *snapshots) StreamSnapshot(req *pdbgv1.StreamSnapshotRequest, stream grpc.ServerStreamingServer[pdbgv1.SnapshotPiece]) error {
	ranks, err := snapshot.ParseRankSet(req.Ranks)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if req.NoRanks {
		ranks = snapshot.RankSet{}
	} else if ranks.IsZero() {
		ranks = everyRank
	}
	s := d.streamed.Load()
	if !req.Again {
		if s, err = d.session.Diagnose(stream.Context(), req.Once); err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
		d.streamed.Store(s)
	} else if s == nil {
		return status.Error(codes.FailedPrecondition, "there is no snapshot yet; ask without again first")
	}
	return sendPieces(s, ranks, stream.Send)
}

func sendPieces(s *snapshot.Snapshot, ranks snapshot.RankSet, send func(*pdbgv1.SnapshotPiece) error) error {
	head, err := convert(headOf(s), &pdbgv1.Snapshot{})
	if err != nil {
		return err
	}
	p := pieces{send: send}
	p.err = send(&pdbgv1.SnapshotPiece{Kind: &pdbgv1.SnapshotPiece_Head{Head: head}})
	for i := range s.Findings {
		p.finding(&s.Findings[i], func(f *pdbgv1.Finding) *pdbgv1.SnapshotPiece {
			return &pdbgv1.SnapshotPiece{Index: int32(i), Kind: &pdbgv1.SnapshotPiece_Finding{Finding: f}}
		})
	}
	for i := range s.Warnings {
		p.finding(&s.Warnings[i], func(f *pdbgv1.Finding) *pdbgv1.SnapshotPiece {
			return &pdbgv1.SnapshotPiece{Index: int32(i), Kind: &pdbgv1.SnapshotPiece_Warning{Warning: f}}
		})
	}
	for i := range s.Jobs {
		p.job(i, &s.Jobs[i], ranks)
	}
	return p.err
}

// headOf returns a snapshot without the lists that grow with its jobs.
func headOf(s *snapshot.Snapshot) snapshot.Snapshot {
	head := *s
	head.Findings, head.Warnings, head.Jobs = slices.Clone(s.Findings), slices.Clone(s.Warnings), slices.Clone(s.Jobs)
	for _, findings := range [][]snapshot.Finding{head.Findings, head.Warnings} {
		for i := range findings {
			findings[i].Ranks, findings[i].Cycle, findings[i].Evidence = nil, nil, nil
		}
	}
	for i := range head.Jobs {
		j := &head.Jobs[i]
		j.Ranks, j.Stacks, j.Comms, j.Daemons, j.Waits = nil, nil, nil, nil, nil
		if j.Earlier != nil {
			j.Earlier = &snapshot.EarlierLook{Taken: j.Earlier.Taken}
		}
	}
	return head
}

// pieces gathers the elements of lists into pieces. It does nothing more after an error.
type pieces struct {
	send func(*pdbgv1.SnapshotPiece) error
	err  error
	// piece is nil until it has an element.
	piece *pdbgv1.SnapshotPiece
	size  int
}

func (p *pieces) add(part *pdbgv1.SnapshotPiece, err error) {
	if p.err = cmp.Or(p.err, err); p.err != nil {
		return
	}
	size := proto.Size(part)
	if p.size+size > pieceSize {
		p.flush()
	}
	if p.size += size; p.piece == nil {
		p.piece = part
	} else {
		proto.Merge(p.piece, part)
	}
}

func (p *pieces) flush() {
	if p.piece != nil && p.err == nil {
		p.err = p.send(p.piece)
	}
	p.piece, p.size = nil, 0
}

func (p *pieces) finding(f *snapshot.Finding, wrap func(*pdbgv1.Finding) *pdbgv1.SnapshotPiece) {
	const ranksAtOnce = 16384
	add := func(part snapshot.Finding) {
		message, err := convert(part, &pdbgv1.Finding{})
		p.add(wrap(message), err)
	}
	for ranks := range slices.Chunk(f.Ranks, ranksAtOnce) {
		add(snapshot.Finding{Ranks: ranks})
	}
	for ranks := range slices.Chunk(f.Cycle, ranksAtOnce) {
		add(snapshot.Finding{Cycle: ranks})
	}
	for row := range slices.Chunk(f.Evidence, 1) {
		add(snapshot.Finding{Evidence: row})
	}
	p.flush()
}

func (p *pieces) job(index int, j *snapshot.Job, ranks snapshot.RankSet) {
	add := func(part snapshot.Job) {
		if p.err == nil {
			message, err := convertJob(&part)
			p.add(&pdbgv1.SnapshotPiece{Index: int32(index), Kind: &pdbgv1.SnapshotPiece_Job{Job: message}}, err)
		}
	}
	for stack := range slices.Chunk(j.Stacks, 1) {
		add(snapshot.Job{Stacks: stack})
	}
	for comm := range slices.Chunk(j.Comms, 1) {
		add(snapshot.Job{Comms: comm})
	}
	for daemon := range slices.Chunk(j.Daemons, 1) {
		add(snapshot.Job{Daemons: daemon})
	}
	for i := 0; j.Earlier != nil && i < len(j.Earlier.Stacks); i++ {
		add(snapshot.Job{Earlier: &snapshot.EarlierLook{Stacks: j.Earlier.Stacks[i : i+1]}})
	}
	ranks = ranks.Intersect(snapshot.RankRange(0, j.Len()))
	for rank := range ranks.All() {
		if p.err != nil {
			return
		}
		part := snapshot.Job{Ranks: []snapshot.Rank{*j.At(rank)}}
		if j.Earlier != nil {
			part.Earlier = &snapshot.EarlierLook{Ranks: []snapshot.EarlierRank{*j.Earlier.At(rank)}}
		}
		add(part)
	}
	for i, w := range j.Waits {
		if !w.Ranks.Intersect(ranks).IsZero() {
			add(snapshot.Job{Waits: j.Waits[i : i+1]})
		}
	}
	p.flush()
}
