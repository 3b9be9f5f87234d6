package attach

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/pdbg/pdbg/attach/internal/elfx"
	"github.com/pdbg/pdbg/internal/base/ptrace"
)

const (
	// maxFrames bounds a stack; only runaway recursion gets near it.
	maxFrames = 4096
	// maxScan bounds the search for a return address in one frame.
	maxScan = 256 << 10
)

// registers are a frame's general registers, by DWARF number, and its PC.
type registers struct {
	values [regPC + 1]uint64
	known  uint64 // a bit for each
}

func registersOf(all ptrace.Registers) (regs registers) {
	for n := range regPC + 1 {
		regs.set(uint64(n), all.Get(n))
	}
	return regs
}

func (r *registers) get(n uint64) (uint64, bool) {
	if n > regPC || r.known&(1<<n) == 0 {
		return 0, false
	}
	return r.values[n], true
}

func (r *registers) set(n, value uint64) {
	if n <= regPC {
		r.values[n] = value
		r.known |= 1 << n
	}
}

var errUnknownRegister = errors.New("a register that it needs is not known")

// unwind fills in a thread's frames from its registers.
func (p *Process) unwind(t *Thread, mem io.ReaderAt) { p.unwindFrom(t, false, mem) }

// unwindFrom is unwind for a PC that may be a return address.
func (p *Process) unwindFrom(t *Thread, returned bool, mem io.ReaderAt) {
	if _, ok := t.regs.get(regPC); !ok {
		return
	}
	t.Frames = make([]Frame, 0, 16)
	for regs := t.regs; ; {
		f := Frame{PC: regs.values[regPC], SP: regs.values[regSP], regs: regs, returned: returned}
		f.Module, f.CFA = p.moduleAt(f.PC), f.SP
		caller, err := p.step(&f, mem)
		t.Frames = append(t.Frames, f)
		pc, more := caller.get(regPC)
		switch {
		case err != nil:
			t.Err = fmt.Errorf("the stack is cut short after %d frames: %w", len(t.Frames), err)
		case !more || (pc == 0 && !f.Signal):
		case len(t.Frames) == maxFrames:
			t.Err = fmt.Errorf("the stack is cut at %d frames", maxFrames)
		case !f.Signal && (f.CFA < f.SP || (f.CFA == f.SP && returned)):
			t.Err = fmt.Errorf("the stack is corrupt after %d frames", len(t.Frames))
		default:
			regs, returned = caller, !f.Signal
			continue
		}
		return
	}
}

// step finds the registers of f's caller, and sets f's CFA. The caller has no
// PC if f is the outermost frame.
func (p *Process) step(f *Frame, mem io.ReaderAt) (caller registers, err error) {
	if caller, ok := signalReturn(f, mem); ok {
		f.Signal, f.returned = true, false
		return caller, nil
	}
	var row *elfx.Row
	if f.Module != nil {
		row = f.Module.file.Row(f.site())
	}
	if row == nil {
		return p.stepWithoutTables(f, mem)
	}
	if row.Outermost {
		return caller, nil
	}
	rule := row.CFA
	if rule.Rule == frame.RuleExpression { // it gives the CFA, not where that is kept
		rule.Rule = frame.RuleValExpression
	}
	cfa, err := evaluate(rule, f, mem)
	if errors.Is(err, errUnknownRegister) {
		cfa, err = p.scanForCFA(f, row, mem)
		f.searched = true
	}
	if err != nil {
		return caller, err
	}
	f.CFA, f.Signal = cfa, row.Signal
	caller = f.regs
	caller.known &= calleeSaved
	caller.set(regSP, cfa)
	ret, known := f.regs.get(row.Return)
	known = known && row.Return != regPC
	for _, saved := range row.Saved {
		value, err := evaluate(saved.DWRule, f, mem)
		switch {
		case err == nil && saved.Number == row.Return:
			ret, known = value, true
		case err == nil:
			caller.set(saved.Number, value)
		case saved.Number == row.Return:
			return caller, err
		case saved.Number <= regPC:
			caller.known &^= 1 << saved.Number
		}
	}
	if !known {
		return caller, errUnknownRegister
	}
	caller.set(regPC, codeAddress(ret))
	return caller, nil
}

// evaluate applies one unwind rule.
func evaluate(rule frame.DWRule, f *Frame, mem io.ReaderAt) (uint64, error) {
	switch rule.Rule {
	case frame.RuleCFA, frame.RuleRegister:
		value, ok := f.regs.get(rule.Reg)
		if !ok {
			return 0, errUnknownRegister
		}
		return value + uint64(rule.Offset), nil
	case frame.RuleOffset:
		return readWord(mem, f.CFA+uint64(rule.Offset))
	case frame.RuleValOffset:
		return f.CFA + uint64(rule.Offset), nil
	case frame.RuleExpression, frame.RuleValExpression:
		value, err := runExpression(rule.Expression, f, mem)
		if err != nil || rule.Rule == frame.RuleValExpression {
			return value, err
		}
		return readWord(mem, value)
	}
	return 0, fmt.Errorf("unwind rule %d is not supported", rule.Rule)
}

func runExpression(code []byte, f *Frame, mem io.ReaderAt) (value uint64, err error) {
	defer func() {
		if recover() != nil { // Delve's interpreter trusts its input
			err = errors.New("an unwind expression is malformed")
		}
	}()
	values := make([]*op.DwarfRegister, regPC+1)
	for n := range values {
		if v, ok := f.regs.get(uint64(n)); ok {
			values[n] = op.DwarfRegisterFromUint64(v)
		}
	}
	regs := op.NewDwarfRegisters(0, values, binary.LittleEndian, regPC, regSP, regFP, 0)
	regs.CFA = int64(f.CFA)
	result, _, err := op.ExecuteStackProgram(*regs, code, 8, func(buf []byte, addr uint64) (int, error) {
		return mem.ReadAt(buf, int64(addr))
	})
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errUnknownRegister, err)
	}
	return uint64(result), nil
}

// stepWithoutTables handles generated code, and a call through a bad pointer.
func (p *Process) stepWithoutTables(f *Frame, mem io.ReaderAt) (caller registers, err error) {
	if !f.returned {
		if ret, sp, ok := returnAtEntry(f, mem); ok && p.isReturnAddress(ret) {
			caller = f.regs
			caller.set(regPC, ret)
			caller.set(regSP, sp)
			f.CFA = sp
			return caller, nil
		}
	}
	if fp, ok := f.regs.get(regFP); ok && fp >= f.SP {
		next, errNext := readWord(mem, fp)
		ret, errRet := readWord(mem, fp+8)
		ret = codeAddress(ret)
		if errNext == nil && errRet == nil && p.isReturnAddress(ret) {
			f.CFA = fp + 16
			caller.set(regFP, next)
			caller.set(regSP, f.CFA)
			caller.set(regPC, ret)
			return caller, nil
		}
	}
	return caller, fmt.Errorf("the code at %#x has no unwind table", f.PC)
}

// scanForCFA finds the top of a frame whose frame pointer is not known, as in
// a thread that was read while it slept, by looking for its return address.
func (p *Process) scanForCFA(f *Frame, row *elfx.Row, mem io.ReaderAt) (uint64, error) {
	var slot int64 = -8
	for _, saved := range row.Saved {
		if saved.Number == row.Return && saved.Rule == frame.RuleOffset {
			slot = saved.Offset
		}
	}
	// The frame may hold stale return addresses. One after a call that names
	// this very function beats one after a call through a pointer.
	var fallback uint64
	for at := f.SP; at < f.SP+maxScan; at += 8 {
		word, err := readWord(mem, at)
		if err != nil {
			break
		}
		cfa := at - uint64(slot)
		switch callee, isCall := p.callBefore(codeAddress(word)); {
		case !isCall || cfa%16 != 0:
		case callee.Name == "" && fallback == 0:
			fallback = cfa
		case callee.Name != "" && callee.Name == f.Symbol():
			return cfa, nil
		}
	}
	if fallback == 0 {
		return 0, errUnknownRegister
	}
	return fallback, nil
}

// callBefore reports whether addr could be a return address, and what was called.
func (p *Process) callBefore(addr uint64) (callee elfx.Symbol, isCall bool) {
	m := p.moduleAt(addr)
	if m == nil || m.file.Row(addr-m.bias-1) == nil {
		return elfx.Symbol{}, false
	}
	return m.file.CallBefore(addr - m.bias)
}

func (p *Process) isReturnAddress(addr uint64) bool {
	_, isCall := p.callBefore(addr)
	return isCall
}
