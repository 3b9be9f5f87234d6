package perfwatch

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A thread runs on for at least shortestDelay before its sample is taken. Where the kernel may not be sampled, the
// timer tries again and again throughout a system call, so it does that less often.
const shortestDelay, retryDelay = 10 * time.Microsecond, 50 * time.Microsecond

// Timer has the kernel take a Sample of a running thread whenever it is armed. It does not stop
// the thread, sends it no signal, and uses no debug register.
type Timer struct {
	// SeesKernel is unset if a thread in a system call is sampled only once it has left that.
	SeesKernel bool

	fd    int
	ring  []byte
	armed bool
	delay time.Duration
	// record is room for a sample in one piece.
	record []byte
}

// NewTimer fails where kernel.perf_event_paranoid is above 2.
func NewTimer(thread int) (*Timer, error) {
	const anyCPU, noGroup = -1, -1
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(shortestDelay), Wakeup: 1, Bits: unix.PerfBitDisabled | unix.PerfBitExcludeHv,
		Sample_type: unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER, Sample_stack_user: stackSize,
	}
	attr.Sample_regs_user, _ = sampledRegisters()
	fd, err := unix.PerfEventOpen(&attr, thread, anyCPU, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		attr.Bits, attr.Sample = attr.Bits|unix.PerfBitExcludeKernel, uint64(retryDelay)
		fd, err = unix.PerfEventOpen(&attr, thread, anyCPU, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
	}
	if err != nil {
		return nil, fmt.Errorf("perf_event_open: %w", err)
	}
	t := &Timer{SeesKernel: attr.Bits&unix.PerfBitExcludeKernel == 0, fd: fd, delay: time.Duration(attr.Sample)}
	t.ring, err = mapRing(fd)
	if err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("mapping the buffer of perf_event_open: %w", err)
	}
	return t, nil
}

// Arm asks for one sample, once the thread has run for so much longer. It forgets any that came too late for the last call.
func (t *Timer) Arm(delay time.Duration) error {
	if delay = max(delay, shortestDelay); !t.SeesKernel {
		delay = max(delay, retryDelay)
	}
	if t.armed || t.delay != delay { // this also starts the count again
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(t.fd), unix.PERF_EVENT_IOC_PERIOD, uintptr(unsafe.Pointer(&delay))); errno != 0 {
			return errno
		}
		t.delay = delay
	}
	if t.Take(); t.armed {
		return nil
	}
	err := unix.IoctlSetInt(t.fd, unix.PERF_EVENT_IOC_REFRESH, 1)
	t.armed = err == nil
	return err
}

// Take returns the sample, or nil if it has not come yet. It lasts until the next call.
func (t *Timer) Take() *Sample {
	control, data := (*unix.PerfEventMmapPage)(unsafe.Pointer(&t.ring[0])), t.ring[os.Getpagesize():]
	head, tail := atomic.LoadUint64(&control.Data_head), control.Data_tail
	if head == tail {
		return nil
	}
	start, length := int(tail%uint64(len(data))), int(min(head-tail, uint64(len(data))))
	t.record = append(t.record[:0], data[start:min(start+length, len(data))]...)
	t.record = append(t.record, data[:length-len(t.record)]...)
	atomic.StoreUint64(&control.Data_tail, head)
	sample := firstSample(t.record)
	t.armed = t.armed && sample == nil
	return sample
}

// Close removes the timer.
func (t *Timer) Close() {
	_ = unix.Munmap(t.ring) // it is mapped
	_ = unix.Close(t.fd)
}
