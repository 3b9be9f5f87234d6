package perfwatch

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A sample and its header fit in ringSize.
const stackSize, ringSize = 15 << 10, 16 << 10

// Sample is a thread as it reached an instruction.
type Sample struct {
	// Registers are the general ones by DWARF number, and then the PC.
	Registers []uint64
	// Stack starts at the stack pointer.
	Stack []byte
}

// Sampler has the kernel take one Sample. Like a Watchpoint, it does not stop the thread.
type Sampler struct {
	breakpoint *Watchpoint
	ring       []byte
}

// sampledRegisters returns the kernel's mask of the general registers and the PC, and
// the DWARF number of each in the order of its bits.
func sampledRegisters() (mask uint64, numbers []int) {
	if runtime.GOARCH == "amd64" {
		return 0xff01ff, []int{0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}
	}
	for n := range 33 {
		numbers = append(numbers, n)
	}
	return 1<<33 - 1, numbers
}

// NewSampler arms a sampler on the instruction at addr. It fails as New does.
func NewSampler(thread int, addr uint64) (*Sampler, error) {
	s := &Sampler{breakpoint: breakpoint(thread, addr)}
	attr := s.breakpoint.attributes()
	attr.Sample_type, attr.Sample_stack_user = unix.PERF_SAMPLE_REGS_USER|unix.PERF_SAMPLE_STACK_USER, stackSize
	attr.Sample_regs_user, _ = sampledRegisters()
	err := s.breakpoint.open(&attr, func(fd int) (err error) {
		s.ring, err = mapRing(fd)
		return err
	})
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("setting a sampler: %w", err)
	}
	return s, nil
}

func mapRing(fd int) ([]byte, error) {
	return unix.Mmap(fd, 0, os.Getpagesize()+max(ringSize, os.Getpagesize()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// Sample returns nil until the thread has reached the instruction.
func (s *Sampler) Sample() *Sample {
	control, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&s.ring[0])), s.ring[os.Getpagesize():]
	return firstSample(slices.Clone(data[:min(atomic.LoadUint64(&control.Data_head), uint64(len(data)))]))
}

// firstSample finds a sample among the kernel's records, and points into them.
func firstSample(records []byte) *Sample {
	const headerSize = 16 // the record's own, and the kind of registers
	order := binary.NativeEndian
	for len(records) >= headerSize && order.Uint32(records) != unix.PERF_RECORD_SAMPLE {
		records = records[min(max(int(order.Uint16(records[6:])), wordSize), len(records)):]
	}
	if len(records) < headerSize || order.Uint64(records[8:]) == 0 {
		return nil
	}
	_, numbers := sampledRegisters()
	sample, record := &Sample{Registers: make([]uint64, len(numbers))}, records[headerSize:]
	for _, n := range numbers {
		sample.Registers[n], record = order.Uint64(record), record[wordSize:]
	}
	// The stack comes between the room for it and the length that was filled.
	if room := order.Uint64(record); room > 0 && room <= stackSize {
		sample.Stack = record[wordSize:][:min(room, order.Uint64(record[wordSize+room:]))]
	}
	return sample
}

// Close removes the sampler.
func (s *Sampler) Close() {
	if s.ring != nil {
		_ = unix.Munmap(s.ring) // it is mapped
	}
	s.breakpoint.Close()
}
