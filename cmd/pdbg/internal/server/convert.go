package server

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pdbgv1 "github.com/pdbg/pdbg/api/pdbg/v1"
	"github.com/pdbg/pdbg/snapshot"
)

// convert goes by way of JSON, whose names the messages share. It fails on a
// field that the message lacks, which a test relies on.
func convert[T any, M proto.Message](from T, into M) (M, error) {
	encoded, err := json.Marshal(from)
	if err == nil {
		err = protojson.Unmarshal(encoded, into)
	}
	return into, err
}

func convertSnapshot(s *snapshot.Snapshot) (*pdbgv1.Snapshot, error) {
	for i := range s.Jobs {
		s.Jobs[i].Expand()
	}
	message, err := convert(s, &pdbgv1.Snapshot{})
	if err != nil {
		return nil, err
	}
	for i, job := range message.Jobs {
		markJob(job, &s.Jobs[i])
	}
	return message, nil
}

func convertJob(j *snapshot.Job) (*pdbgv1.Job, error) {
	message, err := convert(j, &pdbgv1.Job{})
	if err == nil {
		markJob(message, j)
	}
	return message, err
}

func markJob(to *pdbgv1.Job, j *snapshot.Job) {
	for n, rank := range to.Ranks {
		markKnown(rank.Queues, &j.Ranks[n].Queues)
	}
	for n, rank := range to.GetEarlier().GetRanks() {
		if rank.Queues != nil {
			markKnown(rank.Queues, j.Earlier.Ranks[n].Queues)
		}
	}
}

// markKnown says which lists were read, since protobuf has no null list.
func markKnown(to *pdbgv1.Queues, q *snapshot.Queues) {
	to.SendsKnown, to.ReceivesKnown, to.UnexpectedKnown = q.Sends != nil, q.Receives != nil, q.Unexpected != nil
}
