package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/agent/internal/node"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/snapshot"
)

// Control carries out a run control request on its ranks, wherever they are,
// and returns their replies by job and rank. If some nodes did not answer, the
// error names them and the others' replies are returned too. Closing the
// session frees the ranks. This is for pdbg's own commands, as its types are.
func (s *Session) Control(ctx context.Context, request control.Request) ([]control.Reply, error) {
	s.tracing.Lock()
	defer s.tracing.Unlock()
	s.controlling = s.controlling || request.Op.TakesControl()
	var before node.Answer
	if s.controlling && request.Op.Moves() {
		// Ask for each rank's state before any moves. Otherwise one rank could run a
		// second into a breakpoint, and the same request would then resume the second.
		status := control.Request{Op: control.Status, Job: request.Job, Ranks: request.Ranks}
		before, _ = s.command(ctx, node.Command{Request: status}) // the request below reports the same errors
	}
	answer, err := s.command(ctx, node.Command{Request: request})
	slices.SortFunc(answer.Replies, byRank)
	for _, was := range before.Replies {
		if i, found := slices.BinarySearchFunc(answer.Replies, was, byRank); found && was.Error != "" {
			answer.Replies[i].Error = was.Error // a lost helper is reported only in the first reply
		}
	}
	return answer.Replies, err
}

// lookPaused takes a look at jobs that have ranks under control. A rank that has
// another tracer can be read only while it stands still, so those that run are
// paused for it.
func (s *Session) lookPaused(ctx context.Context, when moment) (*snapshot.Snapshot, error) {
	toAll := func(ctx context.Context, op control.Op) {
		request := control.Request{Op: op, Ranks: snapshot.RankRange(0, snapshot.MaxRanks)}
		_, _ = s.command(ctx, node.Command{Request: request}) // the look reports the nodes that do not answer
	}
	toAll(ctx, control.Pause)
	defer toAll(context.WithoutCancel(ctx), control.Unpause)
	return s.gather(ctx, when)
}

func byRank(a, b control.Reply) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank))
}

// ReadMemory reads a rank's memory, without stopping it, and returns how many bytes
// it got: at most 1 MiB. An empty job is the first that has such a rank.
func (s *Session) ReadMemory(ctx context.Context, job string, rank int, address uint64, into []byte) (int, error) {
	answer, err := s.command(ctx, node.Command{Request: control.Request{Job: job, Ranks: snapshot.NewRankSet(rank)},
		Read: &node.MemoryRange{Address: address, Length: min(len(into), control.MaxRead)}})
	if len(answer.Memory) == 0 && len(into) > 0 {
		return 0, cmp.Or(err, errors.New("that rank was not found"))
	}
	return copy(into, answer.Memory), nil
}

func (s *Session) command(ctx context.Context, command node.Command) (node.Answer, error) {
	remote := s.startAgentsIfSpread(ctx)
	var sum node.Answer
	var localErr error
	var local sync.WaitGroup
	local.Go(func() { sum, localErr = s.local.Do(ctx, command) })
	if remote == nil {
		local.Wait()
		return sum, localErr
	}
	encoded, err := json.Marshal(command)
	answers, troubles := remote.Control(ctx, encoded)
	local.Wait()
	for _, encoded := range answers {
		var answer node.Answer
		err = errors.Join(err, json.Unmarshal(encoded, &answer))
		sum.Replies = append(sum.Replies, answer.Replies...)
		sum.Answers = append(sum.Answers, answer.Answers...)
		if sum.Memory == nil {
			sum.Memory = answer.Memory
		}
	}
	if len(troubles) > 0 {
		err = errors.Join(err, errors.New(strings.Join(troubleNotes(troubles), "; ")))
	}
	return sum, errors.Join(localErr, err)
}
