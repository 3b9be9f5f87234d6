package elfx

import (
	"bytes"
	"debug/elf"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// This file finds the signal handlers that a file's code installs. The kernel shows
// which signals a process catches, but not with which functions.

var (
	// installers take a signal's number, and then the handler or a structure that holds it.
	installers = strings.Fields("signal sigaction sigset ssignal bsd_signal sysv_signal __sysv_signal __sigaction")
	// opaqueInstallers take them in other ways: Fortran's, and a library's own, such as PetscPushSignalHandler.
	opaqueInstallers = regexp.MustCompile(`^_gfortran_signal_|^for_signal$|(?i:sig(nal)?_?handler)`)
	// lookups find a function by its name.
	lookups = strings.Fields("dlsym dlvsym")
	// harmless functions wake no thread that sleeps on a futex, and return.
	harmless = strings.Fields(`write puts fputs fwrite printf fprintf __printf_chk __fprintf_chk fflush strlen time
		signal __sysv_signal __errno_location __stack_chk_fail`)
)

func isOpaqueInstaller(name string) bool {
	// Few of a large program's imports get as far as the pattern.
	return strings.Contains(strings.ToLower(name), "sig") && opaqueInstallers.MatchString(name)
}

// Installation is a place that installs a signal handler.
type Installation struct {
	// Function is the one that does it, if it has a name.
	Function string
	// Signal is 0 if it is not known.
	Signal int
	// Passive is set if the handler is known to do no more than set flags or print.
	Passive bool
}

// HandlerInstallations returns the file's calls of signal, sigaction and their like. One
// that it cannot follow has neither a signal nor a known handler.
func (f *File) HandlerInstallations() []Installation {
	return f.handlers.get(struct{}{}, func(struct{}) []Installation {
		imported := slices.Collect(f.Imports())
		has := func(name string) bool { return slices.Contains(imported, name) }
		var found []Installation
		switch {
		case slices.ContainsFunc(imported, isOpaqueInstaller):
		case slices.ContainsFunc(lookups, has) && slices.ContainsFunc(installers, f.hasString):
		case !slices.ContainsFunc(installers, has):
			return nil
		case f.machine == elf.EM_X86_64:
			found = guard(f.findInstallations)
		}
		if found == nil {
			return []Installation{{}}
		}
		return found
	})
}

// CanReachInstaller reports whether the file's code has any means to install a handler: an
// installer, which it may also call through a pointer, a lookup, or the bare system call.
func (f *File) CanReachInstaller() bool {
	for name := range f.Imports() {
		if name == "syscall" || slices.Contains(lookups, name) || slices.Contains(installers, name) {
			return true
		}
	}
	return false
}

func (f *File) hasString(text string) bool {
	constants, _ := f.Section(".rodata")
	return bytes.HasPrefix(constants, []byte(text+"\x00")) || bytes.Contains(constants, []byte("\x00"+text+"\x00"))
}

func (f *File) findInstallations() (found []Installation) {
	code, start := f.Section(".text")
	stubs := f.stubsOf(installers)
	for i := 0; i+6 <= len(code); i++ {
		at, name := start+uint64(i), ""
		switch {
		case code[i] == 0xe8 || code[i] == 0xe9: // call or jmp
			name = stubs[at+5+uint64(int32(le.Uint32(code[i+1:])))]
		case code[i] == 0xff && (code[i+1] == 0x15 || code[i+1] == 0x25): // the same through the GOT
			name = f.imports()[at+6+uint64(int32(le.Uint32(code[i+2:])))]
		}
		if slices.Contains(installers, name) {
			found = append(found, f.installationAt(at, strings.Contains(name, "sigaction")))
		}
	}
	return found
}

// stubsOf returns the names of some imported functions, by the addresses of their stubs.
func (f *File) stubsOf(functions []string) map[uint64]string {
	stubs := map[uint64]string{}
	for _, section := range []string{".plt", ".plt.sec", ".plt.got"} {
		code, start := f.Section(section)
		for at := start; at < start+uint64(len(code)); at += 8 {
			if name := f.imports()[f.stubSlot(at)]; slices.Contains(functions, name) {
				stubs[at] = name
			}
		}
	}
	return stubs
}

// instruction is one of a function's, and its address.
type instruction struct {
	x86asm.Inst
	at uint64
}

// relative returns the address that an operand gives relative to the next instruction.
func (in instruction) relative(operand x86asm.Arg) (addr uint64, ok bool) {
	next := in.at + uint64(in.Len)
	switch operand := operand.(type) {
	case x86asm.Rel:
		return next + uint64(operand), true
	case x86asm.Mem:
		return next + uint64(int32(operand.Disp)), operand.Base == x86asm.RIP
	}
	return 0, false
}

// constant returns the number or the address that the instruction loads.
func (in instruction) constant() (value uint64, ok bool) {
	if in.Op == x86asm.LEA {
		return in.relative(in.Args[1])
	}
	if in.Op == x86asm.XOR && in.Args[0] == in.Args[1] {
		return 0, true
	}
	immediate, ok := in.Args[1].(x86asm.Imm)
	return uint64(immediate), ok && in.Op == x86asm.MOV
}

// decodeFunction returns the instructions of the function around an address, or nil.
func (f *File) decodeFunction(addr uint64) (code []instruction) {
	row := f.Row(addr)
	if row == nil || row.End-row.Start > maxFunction {
		return nil
	}
	for at := row.Start; at < row.End; {
		inst, err := x86asm.Decode(f.At(at), 64)
		if endbr64 := []byte{0xf3, 0x0f, 0x1e, 0xfa}; bytes.HasPrefix(f.At(at), endbr64) {
			inst, err = x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, nil
		}
		if err != nil || inst.Op == 0 {
			return nil
		}
		code, at = append(code, instruction{inst, at}), at+uint64(inst.Len)
	}
	return code
}

// installationAt follows the arguments of the call at an address. Where the handler is in a
// structure or not plain to see, it is taken to be any function whose address the caller takes.
func (f *File) installationAt(call uint64, inStructure bool) Installation {
	const ignore = 1 // SIG_IGN, after SIG_DFL
	code := f.decodeFunction(call)
	known := constantsAt(code, call)
	found := Installation{Function: f.Function(call).Name, Signal: int(known[x86asm.RDI])}
	if handler, ok := known[x86asm.RSI]; ok && (handler == 0 || !inStructure) {
		found.Passive = handler <= ignore || f.isPassive(handler)
		return found
	}
	for _, in := range code {
		addr, ok := in.constant()
		if !ok || f.At(addr) == nil || f.Row(addr) == nil || f.Row(addr).Start != addr {
			continue
		}
		found.Passive = f.isPassive(addr)
		if !found.Passive {
			break
		}
	}
	return found
}

// constantsAt returns the registers that hold a constant at an instruction, whichever way leads there.
func constantsAt(code []instruction, addr uint64) map[x86asm.Reg]uint64 {
	joins := map[uint64]bool{}
	for _, in := range code {
		if _, jumps := in.Args[0].(x86asm.Rel); jumps {
			target, _ := in.relative(in.Args[0])
			joins[target] = true
		}
	}
	known := map[x86asm.Reg]uint64{}
	for _, in := range code {
		if joins[in.at] {
			clear(known)
		}
		if in.at == addr {
			return known
		}
		value, ok := in.constant()
		if source, isRegister := whole(in.Args[1]); isRegister && in.Op == x86asm.MOV {
			value, ok = known[source]
		}
		switch target, isRegister := whole(in.Args[0]); {
		case isRegister && ok:
			known[target] = value
		case in.Op == x86asm.MOV, in.Op == x86asm.LEA, in.Op == x86asm.MOVAPS, in.Op == x86asm.MOVUPS, in.Op == x86asm.PXOR:
			if _, toRegister := in.Args[0].(x86asm.Reg); toRegister {
				maps.DeleteFunc(known, func(r x86asm.Reg, _ uint64) bool { return !isRegister || r == target })
			}
		default:
			clear(known)
		}
	}
	return nil
}

// whole returns the general register that an operand of 32 or 64 bits is.
func whole(operand x86asm.Arg) (x86asm.Reg, bool) {
	r, _ := operand.(x86asm.Reg)
	if r >= x86asm.EAX && r <= x86asm.R15L {
		r += x86asm.RAX - x86asm.EAX
	}
	return r, r >= x86asm.RAX && r <= x86asm.R15
}

// isPassive reports whether a function makes no system call, and no call but harmless ones.
func (f *File) isPassive(function uint64) bool {
	code := f.decodeFunction(function)
	for _, in := range code {
		_, direct := in.Args[0].(x86asm.Rel)
		target, relative := in.relative(in.Args[0])
		switch {
		case in.Op == x86asm.SYSCALL, in.Op == x86asm.INT, in.Op == x86asm.UD2:
			return false
		case !direct && in.Op != x86asm.CALL && in.Op != x86asm.JMP:
		case direct && in.Op != x86asm.CALL && target >= code[0].at && target <= code[len(code)-1].at:
		case direct && slices.Contains(harmless, f.target(target).Name):
		case !direct && relative && slices.Contains(harmless, f.imports()[target]):
		default:
			return false
		}
	}
	return code != nil
}
