package attach

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Errno returns the errno of the thread with that thread pointer, or 0.
func (p *Process) Errno(threadPointer uint64) unix.Errno {
	load, add := []byte{0x48, 0x8b, 0x05}, []byte{0x64, 0x48, 0x03, 0x04, 0x25} // mov offset(%rip),%rax; add %fs:0,%rax
	libc := p.CLibrary()
	if threadPointer == 0 || libc == nil {
		return 0
	}
	mem, code := p.uncached(), make([]byte, 24)
	function, _, _ := libc.Symbol("__errno_location")
	_, _ = mem.ReadAt(code, int64(function)) // what is not read does not match
	next := bytes.Index(code, add)
	if next < len(load)+4 || !bytes.HasSuffix(code[:next-4], load) {
		return 0
	}
	offset, err := readWord(mem, function+uint64(next)+uint64(int32(binary.LittleEndian.Uint32(code[next-4:]))))
	if err != nil {
		return 0
	}
	value, _ := readWord(mem, threadPointer+offset)
	return unix.Errno(uint32(value))
}

// ThreadPointer returns that of the main thread while it lives, or 0. The kernel knows a list in
// glibc's record of the thread, and that record starts with its own address.
func (p *Process) ThreadPointer() uint64 {
	const alignment, mostBefore = 64, 2048
	list := robustList(p.PID)
	if list < mostBefore {
		return 0
	}
	mem := p.Memory()
	for at := list &^ (alignment - 1); at > list-mostBefore; at -= alignment {
		if word, _ := readWord(mem, at); word == at {
			return at
		}
	}
	return 0
}

func robustList(thread int) (head uint64) {
	var size uint64
	_, _, _ = unix.Syscall(unix.SYS_GET_ROBUST_LIST, uintptr(thread), uintptr(unsafe.Pointer(&head)), uintptr(unsafe.Pointer(&size))) // it stays 0
	return head
}
