package nccl

import (
	"cmp"
	"fmt"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// magic is the first and the last word of a live ncclComm.
const magic = 0x0280028002800280

// mostComms bounds the library's list of communicators.
const mostComms = 1 << 14

// kinds are the collectives that NCCL counts, in the order of ncclFunc_t.
var kinds = snapshot.LaunchKinds

// comm is one member's part in a communicator.
type comm struct {
	// address is 0 if RAS has told of it.
	address uint64
	// hash is the same on all members. With firstHost and firstProcess, those of member 0, no other communicator has it.
	hash, firstHost, firstProcess uint64
	rank, size                    int
	launched                      [len(kinds)]int64
}

func (c *comm) id() string {
	var d procmem.Digest
	d.Add(c.hash, c.firstHost, c.firstProcess)
	return "nccl:" + d.String()
}

// name has the hash as NCCL's log and RAS show it.
func (c *comm) name() string { return fmt.Sprintf("NCCL communicator %x", c.hash) }

func (c *comm) total() (n int64) {
	for _, count := range c.launched {
		n += count
	}
	return n
}

func (c *comm) group() snapshot.Group {
	n := c.launched
	return snapshot.Group{CommID: c.id(), Rank: c.rank, Size: c.size, Enqueued: c.total(), Completed: snapshot.UnknownCount, OnDevice: true,
		Launched: snapshot.Launches{Broadcast: n[0], Reduce: n[1], AllGather: n[2], ReduceScatter: n[3], AllReduce: n[4]}}
}

// addresses returns those of the communicators in ncclComms, the list that the library keeps for RAS.
func (r *reader) addresses(v *procmem.View) (live []uint64) {
	if r.list == 0 {
		r.findList(v)
	}
	if r.list == 0 || v.Word(r.list) == 0 {
		return nil
	}
	places := v.Int(r.length)
	procmem.Require(places >= 0 && places <= mostComms, "the list of communicators has a sane length")
	for _, address := range v.Words(v.Word(r.list), uint64(places)) {
		if address != 0 {
			procmem.Require(v.Word(address) == magic, "a communicator starts with its magic number")
			live = append(live, address)
		}
	}
	return live
}

// findList searches the variables of a stripped library for a length, and after it a pointer to so many
// pointers, of which one leads to a communicator. It finds none before the first communicator is made.
func (r *reader) findList(v *procmem.View) {
	const step = 32 // the list grows by so many places
	start, end := r.module.Writable()
	start = max(start, end-min(end, 1<<20)) &^ (procmem.WordSize - 1)
	words := v.PeekWords(start, (end-start)/procmem.WordSize)
	for i := 1; i < len(words); i++ {
		places := words[i-1] >> 32
		if places == 0 || places%step != 0 || places > mostComms {
			continue
		}
		for _, address := range v.PeekWords(words[i], places) {
			if v.Holds(address, magic) {
				r.list = start + uint64(i)*procmem.WordSize
				r.length = r.list - 4
				return
			}
		}
	}
}

// readComm returns false for a communicator that is still being made.
func (f *fields) readComm(v *procmem.View, address uint64) (c comm, made bool) {
	procmem.Require(v.Holds(address+f.EndMagic, magic), "a communicator ends with its magic number")
	c = comm{address: address, hash: v.Word(address + f.Hash), rank: v.Int(address + f.Rank), size: v.Int(address + f.Size)}
	procmem.Require(c.rank >= 0 && c.rank < c.size && c.size <= snapshot.MaxRanks, "a member's rank is below its communicator's size")
	peers := v.Word(address + f.Peers)
	if peers == 0 || v.Word(peers+f.PeerComm) == 0 {
		return c, false
	}
	own := v.Word(peers + uint64(c.rank)*f.PeerSize + f.PeerComm)
	procmem.Require(own == address || own == 0, "a communicator is among its own members")
	c.firstHost, c.firstProcess = v.Word(peers+f.PeerHost), v.Word(peers+f.PeerProcess)
	for kind, count := range v.Words(address+f.Launches, uint64(len(kinds))) {
		procmem.Require(count < 1<<56, "a count of launches is sane")
		c.launched[kind] = int64(count)
	}
	return c, own != 0
}

func compareComms(c, d comm) int {
	return cmp.Or(cmp.Compare(c.hash, d.hash), cmp.Compare(c.rank, d.rank))
}
