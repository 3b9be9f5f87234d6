package nccl

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pdbg/pdbg/snapshot"
)

// This file asks RAS, the service that NCCL runs in every rank, where a rank's memory cannot be made out.

const (
	rasAddress = "localhost:28028"
	// rasPatience is how long RAS may wait for the ranks, and longestAnswer bounds what it says.
	rasPatience   = 2 * time.Second
	longestAnswer = 256 << 20
	// fresh is how long one answer serves the other ranks of the node.
	fresh = 100 * time.Millisecond
)

type rasStatus struct {
	Communicators []struct {
		Hash          string    `json:"hash"`
		SecondaryHash string    `json:"secondary_hash"`
		Size          int       `json:"size"`
		Ranks         []rasRank `json:"ranks"`
	} `json:"communicators"`
}

type rasRank struct {
	Rank   int    `json:"rank"`
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	Counts struct {
		Broadcast, Reduce, AllGather, ReduceScatter, AllReduce int64
	} `json:"collective_counts"`
}

// rasAnswer is what RAS said at one time, or why it said nothing.
type rasAnswer struct {
	address string
	came    time.Time
	status  rasStatus
	err     error
}

// lastAnswer is shared, as each question is put to every rank of the job.
var lastAnswer struct {
	sync.Mutex
	*rasAnswer
}

// askRAS returns a fresh answer other than the one that the caller has had.
func askRAS(setting string, had *rasAnswer) *rasAnswer {
	lastAnswer.Lock()
	defer lastAnswer.Unlock()
	address := cmp.Or(setting, rasAddress)
	if a := lastAnswer.rasAnswer; a != nil && a != had && a.address == address && time.Since(a.came) < fresh {
		return a
	}
	a := &rasAnswer{address: address}
	a.err = query(address, &a.status)
	a.came, lastAnswer.rasAnswer = time.Now(), a
	return a
}

// onLoopback checks an address that is a rank's word, which must not send pdbg to another machine.
func onLoopback(address string) (place netip.AddrPort, ok bool) {
	place, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	return place, err == nil && place.Addr().IsLoopback()
}

func query(address string, status *rasStatus) error {
	place, ok := onLoopback(address)
	if !ok {
		return errors.New("NCCL_RAS_ADDR is no address of loopback")
	}
	conn, err := net.DialTimeout("tcp", place.String(), rasPatience)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * rasPatience)) // a TCP connection takes one
	replies := bufio.NewReader(io.LimitReader(conn, longestAnswer))
	for _, step := range [][2]string{{"CLIENT PROTOCOL 2", "SERVER PROTOCOL "}, {fmt.Sprint("TIMEOUT ", rasPatience.Seconds()), "OK"}, {"SET FORMAT json", "OK"}} {
		if _, err := fmt.Fprintln(conn, step[0]); err != nil {
			return err
		}
		if reply, _ := replies.ReadSlice('\n'); !strings.HasPrefix(string(reply), step[1]) { // one that failed is no such reply
			return fmt.Errorf("it does not take %q", step[0])
		}
	}
	if _, err := fmt.Fprintln(conn, "VERBOSE STATUS"); err != nil {
		return err
	}
	return json.NewDecoder(replies).Decode(status)
}

// commsOf returns the communicators of a process of this machine. Another job may have answered.
func (a *rasAnswer) commsOf(pid int) (comms []comm, err error) {
	if a.err != nil {
		return nil, a.err
	}
	own, _ := net.InterfaceAddrs() // without them no rank is found
	isHere := func(host string) bool {
		host, _, _ = strings.Cut(host, "%")
		return slices.ContainsFunc(own, func(address net.Addr) bool { return strings.HasPrefix(address.String(), host+"/") })
	}
	for _, listed := range a.status.Communicators {
		for _, r := range listed.Ranks {
			if r.PID != pid || !isHere(r.Host) {
				continue
			}
			n := r.Counts
			c := comm{rank: r.Rank, size: listed.Size, launched: [...]int64{n.Broadcast, n.Reduce, n.AllGather, n.ReduceScatter, n.AllReduce}}
			_, err := fmt.Sscanf(listed.Hash+":"+listed.SecondaryHash, "0x%x:0x%x:0x%x", &c.hash, &c.firstHost, &c.firstProcess)
			if err != nil || c.rank < 0 || c.rank >= c.size || c.size > snapshot.MaxRanks || slices.Min(c.launched[:]) < 0 {
				return nil, errors.New("its answer makes no sense")
			}
			comms = append(comms, c)
		}
	}
	if comms == nil {
		return nil, errors.New("its answer does not have this process")
	}
	return comms, nil
}
