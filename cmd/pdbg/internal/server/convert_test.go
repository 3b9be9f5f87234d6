package server

import (
	"reflect"
	"testing"
	"time"

	pdbgv1 "github.com/pdbg/pdbg/api/pdbg/v1"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/snapshot"
)

// fill sets every field, so that none is left out of the JSON.
func fill(v reflect.Value) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(1, 0).UTC()))
		return
	case snapshot.RankSet:
		v.Set(reflect.ValueOf(snapshot.RankRange(0, 2)))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("a"), value)
	case reflect.Interface: // classes are no part of the JSON
	case reflect.String:
		v.SetString("x\xff")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestTheAPIHasEveryField(t *testing.T) {
	var s snapshot.Snapshot
	fill(reflect.ValueOf(&s).Elem())
	q := &s.Jobs[0].Ranks[0].Queues
	q.Receives, q.Unexpected = []snapshot.Op{}, nil
	message, err := convertSnapshot(&s)
	if err != nil {
		t.Fatalf("add the field to api/pdbg/v1/snapshot.proto: %v", err)
	}
	if q := message.Jobs[0].Ranks[0].Queues; len(q.Sends) != 1 || !q.SendsKnown || !q.ReceivesKnown || q.UnexpectedKnown {
		t.Errorf("empty and unknown are mixed up: %v", q)
	}
	var reply control.Reply
	fill(reflect.ValueOf(&reply).Elem())
	reply.Threads[0].Registers, reply.Values[0].Picture = nil, nil // no operation of the API gives these
	if _, err := convert(reply, &pdbgv1.RankReply{}); err != nil {
		t.Errorf("add the field to api/pdbg/v1/debugger.proto: %v", err)
	}
}
