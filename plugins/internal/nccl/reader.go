// Package nccl reads NCCL's communicators: what each member has launched, and what of that is
// still under way in the network. NCCL keeps no count of the collectives that have ended.
package nccl

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/groups"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// oldest is the first minor version that counts its launches by kind.
const oldest = 26

type reader struct {
	process *msgq.Process
	module  msgq.Module
	version
	// list and length are the addresses of ncclComms and nNcclComms, or 0 until they are found.
	list, length uint64
	// learnt is nil until the process has a communicator. unknown says why it is nil after that.
	learnt  *layout.Learnt[fields]
	unknown error
	// answer is the last of RAS, which is asked only if the layout is unknown, and told is what that has of this process.
	answer *rasAnswer
	told   []comm
}

type version struct {
	product string
	// minor is 0 if it is unknown, or if the major version is not 2.
	minor int
}

var (
	versionText = regexp.MustCompile(`NCCL version ((\d+)\.(\d+)\.\d+)`)
	// versions has the version of each file.
	versions sync.Map
)

func versionOf(m msgq.Module) version {
	if known, ok := versions.Load(m.ID()); ok {
		return known.(version)
	}
	found := version{product: "NCCL of an unknown version"}
	constants, _ := m.Section(".rodata")
	if match := versionText.FindSubmatch(constants); match != nil {
		if found.product = "NCCL " + string(match[1]); string(match[2]) == "2" {
			found.minor, _ = strconv.Atoi(string(match[3]))
		}
	}
	versions.Store(m.ID(), found)
	return found
}

func bind(p *msgq.Process) *reader {
	scope := procmem.Named(p, commlib.NCCL.FilePrefix)
	module := scope[min(1, len(scope)):].Definer(commlib.NCCL.Markers[0])
	if module == nil {
		return nil
	}
	own := procmem.Scope{module}
	return &reader{process: p, module: module, version: versionOf(module), list: own.Optional("ncclComms"), length: own.Optional("nNcclComms")}
}

// Bind returns the reader of a process's NCCL, or nil if it has loaded none.
func Bind(p *msgq.Process) msgq.Reader {
	if r := bind(p); r != nil {
		return r
	}
	return nil
}

// World returns a process's place in its largest communicator.
func World(p *msgq.Process, _ []msgq.Thread) (world *snapshot.World) {
	r, v := bind(p), procmem.NewView(p.Memory)
	if r == nil || r.learn(v) != nil {
		return nil
	}
	_ = procmem.Try(func() { // a later search may do
		for _, c := range r.comms(v) {
			if world == nil || c.size > world.Size {
				world = &snapshot.World{Rank: c.rank, Size: c.size}
			}
		}
	})
	return world
}

// learn finds the layout, once there is a communicator to check it on.
func (r *reader) learn(v *procmem.View) error {
	if r.learnt != nil || r.minor < oldest {
		return nil
	}
	return procmem.Try(func() {
		if live := r.addresses(v); len(live) > 0 {
			check := func(f *fields) {
				for _, address := range live {
					f.readComm(v, address)
				}
			}
			r.learnt = layouts.Learn(r.module, check, layout.FromDWARF[fields](r.module, nil), fromTable(r.minor))
		}
	})
}

// comms returns the communicators that have other members.
func (r *reader) comms(v *procmem.View) (all []comm) {
	if r.learnt == nil {
		return r.told
	}
	for _, address := range r.addresses(v) {
		if c, made := r.learnt.Layout.readComm(v, address); made && c.size > 1 {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, compareComms) // RAS reorders the list
	return all
}

// Prepare learns the layout, or else asks RAS, which a stopped rank would not answer.
func (r *reader) Prepare(mem io.ReaderAt) {
	r.told = nil
	if r.unknown = r.learn(procmem.NewView(mem)); !errors.Is(r.unknown, layout.ErrUnknown) || r.process.PID == 0 {
		return
	}
	r.answer = askRAS(r.process.Getenv("NCCL_RAS_ADDR"), r.answer)
	told, err := r.answer.commsOf(r.process.PID)
	if err != nil {
		r.unknown = fmt.Errorf("%w, and NCCL's RAS service does not help (%w)", r.unknown, err)
		return
	}
	r.told, r.unknown = slices.DeleteFunc(told, func(c comm) bool { return c.size == 1 }), nil
	slices.SortFunc(r.told, compareComms)
}

func (r *reader) Read(mem io.ReaderAt, threads []msgq.Thread) msgq.State {
	blank := msgq.State{Product: r.product, Phase: snapshot.PhaseInitialized}
	unread := func(code snapshot.GapCode, note string) msgq.State {
		blank.Queues.SetGaps(snapshot.Gap{Code: code, Note: note})
		return blank
	}
	// Each communicator has threads of its own.
	runs := slices.ContainsFunc(threads, func(t msgq.Thread) bool { return t.Call == "" })
	switch {
	case r.minor < oldest && len(threads) > 0:
		return unread(snapshot.GapUnsupported, fmt.Sprintf("pdbg reads NCCL from 2.%d on, and this is %s; use a newer one, or go by the stacks", oldest, r.product))
	case r.unknown != nil:
		return unread(snapshot.GapLayout, fmt.Sprintf("%s could not be read: %v; use a build with debug information, or a newer pdbg", r.product, r.unknown))
	case runs && r.process.Getenv("NCCL_RAS_ENABLE") == "0":
		return unread(snapshot.GapUnsupported, "with NCCL_RAS_ENABLE=0, NCCL keeps no list of its communicators; unset that")
	}
	s := blank
	if err := procmem.Try(func() { s.Progress = r.read(procmem.NewView(mem), &s) }); err != nil {
		blank.Torn = true
		return unread(snapshot.GapTorn, "NCCL's communicators were caught in an update: "+err.Error()+"; look again")
	}
	if s.CommCount == 0 {
		return msgq.State{}
	}
	return s
}

// read fills in the queues and the communicators, and returns the digest.
func (r *reader) read(v *procmem.View, s *msgq.State) string {
	comms, q := r.comms(v), &s.Queues
	if len(comms) == 0 {
		return ""
	}
	*q = snapshot.Queues{Engine: "NCCL", Layout: "ras", Sends: []snapshot.Op{}, Receives: []snapshot.Op{}, Unexpected: []snapshot.Op{}}
	var progress procmem.Digest
	hidden := "NCCL's RAS service tells only which collectives have been launched; a build with debug information shows more"
	if r.learnt != nil {
		r.readUnfinished(v, comms, q, &progress)
		q.Layout, hidden = string(r.learnt.Origin), "NCCL shows which collectives have been launched, but of its sends and receives only those between nodes"
	}
	for i := range comms {
		c := &comms[i]
		progress.Add(c.hash, uint64(c.total()))
		q.Groups, s.Comms = append(q.Groups, c.group()), append(s.Comms, snapshot.Comm{ID: c.id(), Name: c.name(), Foreign: true})
	}
	s.CommCount = len(comms)
	q.SetGaps(snapshot.Gap{Code: snapshot.GapHiddenMatching, Note: hidden}, groups.MembersGap)
	return progress.String()
}

// readUnfinished lists what the proxies have under way, and what waits for a connection.
func (r *reader) readUnfinished(v *procmem.View, comms []comm, q *snapshot.Queues, progress *procmem.Digest) {
	f, proxies, users := &r.learnt.Layout, make([]uint64, len(comms)), map[uint64]int{}
	for i := range comms {
		proxies[i] = v.Word(comms[i].address + f.Proxy)
		users[proxies[i]]++
	}
	for i, proxy := range proxies {
		c := &comms[i]
		progress.Add(v.Word(c.address + f.Operations))
		var transfers []transfer
		if proxy != 0 && slices.Index(proxies, proxy) == i {
			transfers = f.transfers(v, proxy, progress)
		}
		// The operations of a proxy that split communicators share do not say whose they are. A graph's
		// collectives are numbered, but not counted.
		numbered := int64(v.Word(c.address+f.Collectives)) == c.total()
		transfers = slices.DeleteFunc(transfers, func(t transfer) bool { return users[proxy] > 1 || (t.number > 0 && !numbered) })
		addTransfers(q, c, append(transfers, f.planned(v, c)...))
	}
}

func (r *reader) Progress(mem io.ReaderAt) (digest string) {
	v := procmem.NewView(mem)
	if r.unknown == nil && r.learn(v) == nil && procmem.Try(func() { digest = r.read(v, &msgq.State{}) }) != nil {
		return "torn" // a walk that meets an update ends in another digest, as it should
	}
	return digest
}
