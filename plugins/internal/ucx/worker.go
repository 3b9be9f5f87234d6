// Package ucx reads the tag-matching state of a UCX worker, for whichever MPI
// runs on it.
package ucx

import (
	"iter"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

const word = procmem.WordSize

// Library returns the module that holds UCX's protocol layer, or nil.
func Library(p *msgq.Process) msgq.Module {
	return procmem.Named(p, "libucp").Definer("ucp_tag_send_nb")
}

// Worker is a ucp_worker in one process.
type Worker struct {
	Layout
	Origin layout.Origin
	Counters
	// names is empty unless the library may be a debug build.
	names msgq.Range
}

// Counters is the part of a worker that can be read without the layout of its requests.
type Counters struct {
	Addr uint64

	// matching is the address of the worker's ucp_tag_match_t.
	matching uint64
	pool     pool
	// arrivals are the addresses of the read counters of the shared-memory transports.
	arrivals []uint64
}

// How far into a worker its members may lie.
const (
	poolSearch     = 512
	matchingSearch = 4096
)

// The members of ucp_tag_match_t.
const (
	expectedHash     = 3 * word
	expectedSequence = 4 * word
	unexpectedAll    = 6 * word
	unexpectedHash   = 8 * word

	queueTail = word
	queueSize = 3 * word
	buckets   = 1024
)

// IsWorker reports whether addr, which may be any value, points to a worker.
func IsWorker(v *procmem.View, addr uint64) bool {
	if _, ok := findPool(v, addr); !ok {
		return false
	}
	// Freed memory may still point to the pool's data.
	_, ok := v.Find(addr, matchingSearch, func(offset, _ uint64) bool { return isMatching(v, addr+offset) })
	return ok
}

// Open finds the parts of the worker at addr. Each request is followed by
// userSize bytes of the MPI library's.
func Open(v *procmem.View, p *msgq.Process, library msgq.Module, addr, userSize uint64) *Worker {
	w := &Worker{Counters: OpenCounters(v, addr), names: descriptorNames(library)}
	learnt := w.learn(v, p, library, w.pool.elementSize-word-userSize)
	w.Layout, w.Origin = learnt.Layout, learnt.Origin
	return w
}

// OpenCounters finds the counters of the worker at addr.
func OpenCounters(v *procmem.View, addr uint64) Counters {
	pool, ok := findPool(v, addr)
	procmem.Require(ok, "a UCX worker has a pool of requests")
	matching := v.MustFind("UCX's tag matching", addr, matchingSearch, func(offset, _ uint64) bool {
		return isMatching(v, addr+offset)
	})
	return Counters{Addr: addr, pool: pool, matching: addr + matching, arrivals: findArrivals(v, addr, matching)}
}

// isMatching recognises a ucp_tag_match_t by its two hash tables, one of queues
// and one of circular lists.
func isMatching(v *procmem.View, addr uint64) bool {
	queues, _ := v.Peek(addr + expectedHash)
	lists, _ := v.Peek(addr + unexpectedHash)
	if !procmem.IsPointer(queues) || !procmem.IsPointer(lists) {
		return false
	}
	for bucket := uint64(0); bucket < buckets; bucket += buckets - 1 {
		tail, _ := v.Peek(queues + bucket*queueSize + queueTail)
		list := lists + bucket*2*word
		next, _ := v.Peek(list + word)
		if !procmem.IsPointer(tail) || !v.Holds(next, list) {
			return false
		}
	}
	return true
}

// pool is a ucs_mpool_t.
type pool struct {
	addr, elementSize, stride uint64
	// chunks is the address of the head of its list of chunks.
	chunks uint64
}

// findPool finds a worker's pool of requests by the name at the end of its data.
func findPool(v *procmem.View, worker uint64) (p pool, ok bool) {
	const name, dataSearch = "ucp_requests", 128
	_, ok = v.Find(worker, poolSearch, func(offset, data uint64) bool {
		if size, _ := v.Peek(data); uint32(size) < 16*word || uint32(size) > 1<<14 {
			return false
		}
		at, named := v.Find(data, dataSearch, func(_, text uint64) bool {
			return procmem.IsPointer(text) && v.PeekString(text, uint64(len(name))+1) == name
		})
		if !named || at < 4*word || offset < word {
			return false
		}
		// The element size and the alignment come first: 32 bits each
		// before 1.12, and 64 since.
		alignment := uint64(v.U32(data + 4))
		if alignment == 0 {
			alignment = v.Word(data + word)
		}
		p = pool{addr: worker + offset - word, elementSize: uint64(v.U32(data)), chunks: data + at - 2*word}
		if alignment != 64 && alignment != 128 && alignment != 256 {
			return false
		}
		p.stride = procmem.AlignUp(p.elementSize, alignment)
		return true
	})
	return p, ok
}

// elements yields the address of each element's header.
func (p pool) elements(v *procmem.View) iter.Seq[uint64] {
	const chunkElements, chunkCount = word, 2 * word
	return func(yield func(uint64) bool) {
		for chunk := range v.Chain(v.Word(p.chunks), 0) {
			first := v.Word(chunk + chunkElements)
			for i := range uint64(v.U32(chunk + chunkCount)) {
				if !yield(first + i*p.stride) {
					return
				}
			}
		}
	}
}

// findArrivals finds how many messages each shared-memory interface has read.
// UCX itself counts no short sends, and no receives that match at once.
func findArrivals(v *procmem.View, worker, size uint64) (counters []uint64) {
	const maxInterfaces, ownerSearch, interfaceWords, maxFIFO = 128, 1024, 256, 16 << 20
	var interfaces []uint64
	v.Find(worker, size, func(offset, array uint64) bool {
		n := uint64(v.U32(worker + offset + word))
		if n == 0 || n > maxInterfaces {
			return false
		}
		interfaces = v.PeekWords(array, n)
		for _, iface := range interfaces {
			if _, ours := v.Find(iface, ownerSearch, procmem.Equal(worker)); !ours {
				interfaces = nil
			}
		}
		return len(interfaces) > 0
	})
	for _, iface := range interfaces {
		// The FIFO's control block, its elements, the next one to read, and the count.
		transport := v.Word(iface)
		words := v.PeekWords(transport, interfaceWords)
		for i := 0; i+3 < len(words); i++ {
			control, first, next := words[i], words[i+1], words[i+2]
			if procmem.IsPointer(control) && control%64 == 0 && first%64 == 0 && first-control-64 < 512 &&
				next-first < maxFIFO && words[i+3] < 1<<40 {
				counters = append(counters, transport+uint64(i+3)*word)
				break
			}
		}
	}
	return counters
}

// CountsArrivals reports whether Progress moves with each message that arrives
// through shared memory, even one that is received at once.
func (w *Worker) CountsArrivals() bool { return len(w.arrivals) > 0 }

// Progress adds the counters to a digest.
func (w *Counters) Progress(v *procmem.View, d *procmem.Digest) {
	d.Add(v.Word(w.matching+expectedSequence), v.Word(w.matching+unexpectedAll), v.Word(w.matching+unexpectedAll+word))
	for _, counter := range w.arrivals {
		d.Add(v.Word(counter))
	}
	d.Add(v.Word(w.pool.addr)) // the first free request
}

// Progress adds the worker's counters to a digest, and how far its transfers have got.
func (w *Worker) Progress(v *procmem.View, d *procmem.Digest) {
	const sample = 256
	w.Counters.Progress(v, d)
	n := 0
	for element := range w.pool.elements(v) {
		// A free request still shows the last message that it carried.
		request := element + word
		d.Add(uint64(v.U32(request+w.Flags)), v.Word(request+w.SendOffset), v.Word(request+w.SendIterator+word),
			v.Word(request+w.SendTag-word), v.Word(request+w.RecvRemaining))
		n++
		if n == sample {
			break
		}
	}
}
