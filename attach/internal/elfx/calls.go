package elfx

import (
	"bytes"
	"debug/elf"
)

// maxFunction bounds the code that is searched for jumps.
const maxFunction = 64 << 10

// Branch is a call or a jump to a function whose name is known.
type Branch struct {
	// After is the address that follows the instruction.
	After uint64
	// Target has no address if it is in another file.
	Target Symbol
}

// CallBefore decodes the instruction that ends at a return address. It
// reports whether that is a call, and to what, if the instruction says.
func (f *File) CallBefore(ret uint64) (callee Symbol, isCall bool) {
	type result struct {
		callee Symbol
		isCall bool
	}
	r := guard(func() result {
		if f.machine == elf.EM_AARCH64 {
			in := le.Uint32(f.At(ret - 4))
			if in>>26 == 0b100101 { // bl
				return result{f.target(ret - 4 + armOffset(in)), true}
			}
			return result{isCall: in&0xfefff000 == 0xd63f0000} // blr, signed or not
		}
		code := f.At(ret - 7)[:7]
		target := ret + uint64(int32(le.Uint32(code[3:])))
		switch {
		case code[2] == 0xe8 && f.At(target) != nil:
			return result{f.target(target), true}
		case code[1] == 0xff && code[2] == 0x15: // through the GOT
			return result{Symbol{Name: f.imports()[target]}, true}
		}
		// An indirect call is ff /2, of 2 to 7 bytes.
		for _, at := range []int{5, 4, 3, 1, 0} {
			if code[at] == 0xff && code[at+1]>>3&7 == 2 {
				return result{isCall: true}
			}
		}
		return result{}
	})
	return r.callee, r.isCall
}

// CallTarget returns the address that the direct call before a return address goes to, or 0.
func (f *File) CallTarget(ret uint64) uint64 {
	return guard(func() uint64 {
		if f.machine == elf.EM_AARCH64 {
			if in := le.Uint32(f.At(ret - 4)); in>>26 == 0b100101 { // bl
				return ret - 4 + armOffset(in)
			}
			return 0
		}
		code := f.At(ret - 5)[:5]
		if target := ret + uint64(int32(le.Uint32(code[1:]))); code[0] == 0xe8 && f.At(target) != nil {
			return target
		}
		return 0
	})
}

// TailCalls lists the jumps from a function to the start of another.
func (f *File) TailCalls(fn Symbol) []Branch {
	return guard(func() (jumps []Branch) {
		code := f.At(fn.Addr)[:min(fn.Size, maxFunction)]
		add := func(after, target uint64) {
			if target-fn.Addr >= fn.Size && f.At(target) != nil {
				if s := f.target(target); s.Name != "" {
					jumps = append(jumps, Branch{after, s})
				}
			}
		}
		// No decoding is needed: other bytes that look like a jump do not
		// hit the first byte of a function.
		for i := range code {
			at, rest := fn.Addr+uint64(i), code[i:]
			switch {
			case f.machine == elf.EM_AARCH64:
				if i%4 == 0 && len(rest) >= 4 && le.Uint32(rest)>>26 == 0b000101 { // b
					add(at+4, at+armOffset(le.Uint32(rest)))
				}
			case len(rest) >= 5 && rest[0] == 0xe9:
				add(at+5, at+5+uint64(int32(le.Uint32(rest[1:]))))
			default:
				if name := f.imports()[gotJump(rest, at)]; name != "" {
					jumps = append(jumps, Branch{at + 6, Symbol{Name: name}})
				}
			}
		}
		return jumps
	})
}

func armOffset(branch uint32) uint64 { return uint64(int32(branch<<6) >> 4) }

// target names the function that starts at addr, or that a stub there leads to.
func (f *File) target(addr uint64) Symbol {
	if s := f.Function(addr); s.Name != "" {
		if s.Addr == addr {
			return s
		}
		return Symbol{}
	}
	return Symbol{Name: f.imports()[f.stubSlot(addr)]}
}

// stubSlot returns the GOT slot through which a PLT stub jumps, or 0.
func (f *File) stubSlot(addr uint64) uint64 {
	code := f.At(addr)
	skip := func(prefix ...byte) {
		if rest, ok := bytes.CutPrefix(code, prefix); ok {
			code, addr = rest, addr+uint64(len(prefix))
		}
	}
	if f.machine != elf.EM_AARCH64 {
		skip(0xf3, 0x0f, 0x1e, 0xfa) // endbr64
		skip(0xf2)                   // bnd
		return gotJump(code, addr)
	}
	skip(0x5f, 0x24, 0x03, 0xd5) // bti c
	if len(code) < 8 {
		return 0
	}
	adrp, ldr := le.Uint32(code), le.Uint32(code[4:])
	if adrp&0x9f000000 != 0x90000000 || ldr&0xffc00000 != 0xf9400000 {
		return 0
	}
	pages := int64(int32((adrp>>5&0x7ffff<<2|adrp>>29&3)<<11) >> 11)
	return addr&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
}

// gotJump returns the slot of an x86 `jmp *slot(%rip)` at addr, or 0.
func gotJump(code []byte, addr uint64) uint64 {
	if len(code) < 6 || code[0] != 0xff || code[1] != 0x25 {
		return 0
	}
	return addr + 6 + uint64(int32(le.Uint32(code[2:])))
}
