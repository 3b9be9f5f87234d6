package attach

import (
	"encoding/binary"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	// A cache of more than fewPages grows by slabs, up to 64 MiB, which holds
	// 100,000 of UCX's requests.
	fewPages, slabSize, maxSlabs = 1024, 8 << 20, 8
	// readAhead is how many pages a long walk reads at once.
	readAhead = 16
	// largeRead is the size from which a read goes past the cache.
	largeRead = 4 * pageSize
)

// liveMemory is the memory of the process with this id.
type liveMemory int

func (pid liveMemory) ReadAt(buf []byte, addr int64) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	n, err := unix.ProcessVMReadv(int(pid), local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(buf)}}, 0)
	n = max(n, 0)
	if err == nil && n < len(buf) {
		err = unix.EFAULT
	}
	if err != nil {
		return n, &readError{uint64(addr) + uint64(n), err}
	}
	return n, nil
}

type readError struct {
	addr uint64
	err  error
}

func (e *readError) Error() string { return fmt.Sprintf("reading address %#x: %v", e.addr, e.err) }
func (e *readError) Unwrap() error { return e.err }

// pageCache reads whole pages and keeps them.
type pageCache struct {
	source io.ReaderAt
	pages  map[uint64]*[pageSize]byte
	// last is the page that was read last, which most reads want again.
	last      *[pageSize]byte
	lastStart uint64
	// The first used of the slabs hold pages; free is the room that is left.
	slabs [][]byte
	used  int
	free  []byte
	// release, unless it is nil, is called once more than allowance bytes have been read.
	release   func()
	allowance int
	released  bool
}

// Running implements msgq.ResumingMemory.
func (c *pageCache) Running() bool { return c.released }

func (c *pageCache) countRead(bytes int) {
	if c.allowance -= bytes; c.allowance < 0 && c.release != nil {
		c.release()
		c.release, c.released = nil, true
	}
}

func (c *pageCache) readSource(buf []byte, addr uint64) (int, error) {
	c.countRead(len(buf))
	return c.source.ReadAt(buf, int64(addr))
}

// ReadBatch implements msgq.BatchReader, past the cache. It reads nothing of a core.
func (c *pageCache) ReadBatch(buf []byte, addresses []uint64, sizes []int) int {
	const costOfPiece = 512 // in the time that so many bytes take
	pid, live := c.source.(liveMemory)
	if !live || len(buf) == 0 {
		return 0
	}
	c.countRead(len(buf) + costOfPiece*len(addresses))
	remote := make([]unix.RemoteIovec, len(addresses))
	for i := range remote {
		remote[i] = unix.RemoteIovec{Base: uintptr(addresses[i]), Len: sizes[i]}
	}
	n, _ := unix.ProcessVMReadv(int(pid), []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}, remote, 0) // the caller reads the rest by itself
	return max(n, 0)
}

func newPageCache(source io.ReaderAt) *pageCache {
	return &pageCache{source: source, pages: map[uint64]*[pageSize]byte{}}
}

func (c *pageCache) ReadAt(buf []byte, addr int64) (int, error) {
	if len(buf) >= largeRead {
		return c.readSource(buf, uint64(addr))
	}
	for n := 0; n < len(buf); {
		at := uint64(addr) + uint64(n)
		start := at &^ (pageSize - 1)
		page := c.last
		if start != c.lastStart || page == nil {
			page = c.pages[start]
		}
		if page == nil {
			var err error
			page, err = c.fetch(start)
			if err != nil {
				return n, err
			}
		}
		c.last, c.lastStart = page, start
		n += copy(buf[n:], page[at-start:])
	}
	return len(buf), nil
}

// fetch reads a page that the cache lacks. Once a walk has proved long, it also
// reads ahead of a page that follows one in the cache: pools lie in order.
func (c *pageCache) fetch(start uint64) (*[pageSize]byte, error) {
	count := 1
	if len(c.slabs) > 0 && c.pages[start-pageSize] != nil {
		count = readAhead
	}
	room := c.room(count * pageSize)
	n, err := c.readSource(room, start)
	if n < pageSize && count > 1 { // a read need not give the part that it can
		n, err = c.source.ReadAt(room[:pageSize], int64(start))
	}
	if n < pageSize {
		return nil, err
	}
	// A page that is there already stays as it was first seen.
	for at := 0; at+pageSize <= n && c.pages[start+uint64(at)] == nil; at += pageSize {
		c.pages[start+uint64(at)], c.free = (*[pageSize]byte)(room[at:]), c.free[pageSize:]
	}
	return (*[pageSize]byte)(room), nil
}

// room returns the first size bytes of c.free, which it replaces if too short. Fresh
// memory costs more than a read, so a long walk takes it in huge pages, and a
// cache that is full starts again in the memory that it has.
func (c *pageCache) room(size int) []byte {
	switch {
	case len(c.free) >= size:
	case len(c.slabs) == 0 && len(c.pages) < fewPages:
		c.free = make([]byte, size)
	default:
		if c.used == maxSlabs {
			clear(c.pages)
			c.used, c.last = 0, nil
		}
		if c.used == len(c.slabs) {
			c.slabs = append(c.slabs, make([]byte, slabSize))
			_ = unix.Madvise(c.slabs[c.used], unix.MADV_HUGEPAGE) // only a hint
		}
		c.free, c.used = c.slabs[c.used], c.used+1
	}
	return c.free[:size]
}

func readWord(mem io.ReaderAt, addr uint64) (uint64, error) {
	var buf [8]byte
	_, err := mem.ReadAt(buf[:], int64(addr))
	return binary.LittleEndian.Uint64(buf[:]), err
}
