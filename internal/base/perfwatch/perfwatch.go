// Package perfwatch notices a thread's writes to a word, without tracing it.
package perfwatch

import (
	"encoding/binary"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Watchpoint tells whether a thread has written to a word of its memory. It is a
// hardware watchpoint that the kernel counts on pdbg's behalf: the thread gets
// no signal, pays for just one trap each time it is armed, and is rid of it
// when pdbg ends.
type Watchpoint struct {
	thread     int
	addr, hits uint64
	event      *os.File
}

// New arms a watchpoint on the word at addr. It fails where the machine
// has no free watchpoint, or kernel.perf_event_paranoid is above 2.
func New(thread int, addr uint64) (*Watchpoint, error) {
	t := &Watchpoint{thread: thread, addr: addr}
	if err := t.arm(); err != nil {
		return nil, err
	}
	return t, nil
}

// arm sets a watchpoint that switches itself off at the first hit.
func (t *Watchpoint) arm() error {
	const onWrite, wordSize, anyCPU, noGroup = 2, 8, -1, -1
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Sample: 1,
		Bits:    unix.PerfBitDisabled | unix.PerfBitPinned | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
		Bp_type: onWrite, Ext1: t.addr, Ext2: wordSize,
	}
	fd, err := unix.PerfEventOpen(&attr, t.thread, anyCPU, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
	if err == nil {
		t.event = os.NewFile(uintptr(fd), "watchpoint")
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_REFRESH, 1)
	}
	if err != nil {
		t.Close()
		return fmt.Errorf("setting a watchpoint: %w", err)
	}
	return nil
}

// Hits returns a number that has grown since the last call if, and only if,
// the thread has written to the word. Call it while the thread is stopped.
func (t *Watchpoint) Hits() (uint64, error) {
	var hits [8]byte
	if _, err := t.event.Read(hits[:]); err != nil {
		return 0, fmt.Errorf("reading a watchpoint: %w", err)
	}
	if binary.NativeEndian.Uint64(hits[:]) == 0 {
		return t.hits, nil
	}
	// One that has been hit counts no more, even if it is enabled again.
	t.Close()
	t.hits++
	return t.hits, t.arm()
}

// Close removes the watchpoint.
func (t *Watchpoint) Close() { _ = t.event.Close() }
