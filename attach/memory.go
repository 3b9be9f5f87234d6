package attach

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	// maxCachedPages bounds a cache at 64 MiB, which holds 100,000 of UCX's requests.
	maxCachedPages = 16384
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
	if n = max(n, 0); err == nil && n < len(buf) {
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
	// spare are pages that have been dropped. Fresh memory costs more than a read.
	spare []*[pageSize]byte
}

func newPageCache(source io.ReaderAt) *pageCache {
	return &pageCache{source: source, pages: map[uint64]*[pageSize]byte{}}
}

func (c *pageCache) ReadAt(buf []byte, addr int64) (int, error) {
	if len(buf) >= largeRead {
		return c.source.ReadAt(buf, addr)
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
			if page, err = c.fetch(start); err != nil {
				return n, err
			}
		}
		c.last, c.lastStart = page, start
		n += copy(buf[n:], page[at-start:])
	}
	return len(buf), nil
}

func (c *pageCache) fetch(start uint64) (*[pageSize]byte, error) {
	if len(c.pages) >= maxCachedPages {
		c.spare = slices.AppendSeq(c.spare, maps.Values(c.pages))
		clear(c.pages)
		c.last = nil
	}
	if len(c.spare) == 0 {
		c.spare = append(c.spare, new([pageSize]byte))
	}
	page := c.spare[len(c.spare)-1]
	if _, err := c.source.ReadAt(page[:], int64(start)); err != nil {
		return nil, err
	}
	c.pages[start], c.spare = page, c.spare[:len(c.spare)-1]
	return page, nil
}

func readWord(mem io.ReaderAt, addr uint64) (uint64, error) {
	var buf [8]byte
	_, err := mem.ReadAt(buf[:], int64(addr))
	return binary.LittleEndian.Uint64(buf[:]), err
}
