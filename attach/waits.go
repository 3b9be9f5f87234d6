package attach

import (
	"bytes"
	"encoding/binary"
	"io"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// futexSleep is a thread's sleep on a futex, with no time limit.
type futexSleep struct {
	// The thread sleeps for as long as the word at address holds value.
	address uint64
	value   uint32
	// private is set if the thread itself says that no other process takes part.
	private bool
	sp      uint64
}

// untimedFutex reads the arguments of futex(2): the address, the operation, the value
// and the time limit. It returns nil for any operation but a plain wait with no limit.
func untimedFutex(args [6]uint64, sp uint64) *futexSleep {
	if !isFutexWait(args[1]) || args[3] != 0 {
		return nil
	}
	return &futexSleep{address: args[0], value: uint32(args[2]), private: args[1]&privateFlag != 0, sp: sp}
}

// The operations of futex(2) that wait, and their flags.
const plainWait, waitBitset, privateFlag, clockFlag = 0, 9, 128, 256

func isFutexWait(operation uint64) bool {
	op := uint32(operation) &^ (privateFlag | clockFlag)
	return op == plainWait || op == waitBitset
}

// waitOf says how a thread waits. The process is stopped, so a futex that still
// holds its value is one that no thread has signalled since /proc was read.
func (p *Process) waitOf(t *Thread, mem io.ReaderAt) snapshot.ThreadWait {
	if len(t.Frames) == 0 {
		return ""
	}
	top := &t.Frames[0]
	if f := t.futex; f != nil {
		var word [4]byte
		_, err := mem.ReadAt(word[:], int64(f.address))
		if err == nil && top.SP == f.sp && binary.LittleEndian.Uint32(word[:]) == f.value && (f.private || p.isPrivate(f.address)) {
			return snapshot.WaitFutex
		}
		return ""
	}
	if t.State == snapshot.StateRunning && top.spins() {
		return snapshot.WaitSpin
	}
	return ""
}

// isPrivate reports whether an address is in memory that no other process shares.
func (p *Process) isPrivate(address uint64) bool {
	return slices.ContainsFunc(p.maps, func(m procfs.Mapping) bool { return m.Start <= address && address < m.End && !m.Shared })
}

// spinInstructions tell the processor that a loop only waits: pause, and yield.
var spinInstructions = map[string][]byte{"amd64": {0xf3, 0x90}, "arm64": {0x3f, 0x20, 0x03, 0xd5}}

// spins reports whether an innermost frame is in sched_yield, or within a few
// instructions of the processor's spin-wait hint.
func (f *Frame) spins() bool {
	const reach = 24
	if f.Module == nil {
		return false
	}
	code := f.Module.file.At(f.site() - reach)
	return f.Symbol() == "sched_yield" || bytes.Contains(code[:min(len(code), 2*reach)], spinInstructions[runtime.GOARCH])
}

// Futex returns the address of the futex that a thread sleeps on, or 0, and what is left
// of its time limit, or 0.
func (t *Thread) Futex(mem io.ReaderAt) (address uint64, left time.Duration) {
	if t.Syscall != "futex" || t.State != snapshot.StateSleeping {
		return 0, 0
	}
	clock := int32(unix.CLOCK_MONOTONIC)
	if t.arguments[1]&clockFlag != 0 {
		clock = unix.CLOCK_REALTIME
	}
	var now unix.Timespec
	if uint32(t.arguments[1])&^(privateFlag|clockFlag) == waitBitset && t.arguments[3] != 0 && unix.ClockGettime(clock, &now) == nil {
		const longest = 1 << 30 // seconds
		deadline, _ := readWord(mem, t.arguments[3])
		left = time.Duration(min(max(int64(deadline)-now.Sec, 0), longest)) * time.Second
	}
	return t.arguments[0], left
}

// Sleep returns the first argument of the system call that a thread sleeps in, and its
// stack pointer. It does not stop the thread.
func Sleep(pid, thread int) (argument, sp uint64, ok bool) {
	t := (&survey{Thread: Thread{ID: thread}}).asleep(pid)
	sp, _ = t.regs.get(regSP)
	return t.arguments[0], sp, t.Syscall != ""
}
