package perfwatch

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Faults has the kernel keep a thread's registers at its latest page fault. A bad access
// is such a fault, so they outlive a thread that dies of one. It uses no debug register,
// and does not stop the thread.
type Faults struct{ ring []byte }

// NewFaults starts that. It fails where kernel.perf_event_paranoid is above 2.
func NewFaults(thread int) (*Faults, error) {
	const anyCPU, noGroup = -1, -1
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Sample: 1,
		Bits:        unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitWriteBackward,
		Sample_type: unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_REGS_USER,
	}
	attr.Sample_regs_user, _ = sampledRegisters()
	fd, err := unix.PerfEventOpen(&attr, thread, anyCPU, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("following page faults: %w", err)
	}
	defer unix.Close(fd) // the mapping keeps the event
	// The kernel overwrites a ring that cannot be written, and the latest record is at its head.
	ring, err := unix.Mmap(fd, 0, 2*os.Getpagesize(), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("following page faults: %w", err)
	}
	return &Faults{ring}, nil
}

// Latest returns the registers, as in Sample, and the address of the latest fault of a thread
// that has ended. The registers are nil if it had none.
func (f *Faults) Latest() (registers []uint64, address uint64) {
	data := f.ring[os.Getpagesize():]
	head := atomic.LoadUint64(&(*unix.PerfEventMmapPage)(unsafe.Pointer(&f.ring[0])).Data_head)
	word := func(i int) uint64 {
		return binary.NativeEndian.Uint64(data[(head+uint64(i)*wordSize)%uint64(len(data)):])
	}
	const header, addressAt, kindAt, registersAt = 0, 1, 2, 3
	if head == 0 || uint32(word(header)) != unix.PERF_RECORD_SAMPLE || word(kindAt) == 0 {
		return nil, 0
	}
	_, numbers := sampledRegisters()
	registers = make([]uint64, len(numbers))
	for i, n := range numbers {
		registers[n] = word(registersAt + i)
	}
	return registers, word(addressAt)
}

// Close ends it.
func (f *Faults) Close() { _ = unix.Munmap(f.ring) } // it is mapped
