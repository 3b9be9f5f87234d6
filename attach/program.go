package attach

import (
	"io"
	"strings"

	"github.com/pdbg/pdbg/attach/flow"
	"github.com/pdbg/pdbg/attach/internal/python"
	"github.com/pdbg/pdbg/snapshot"
)

// Program is the functions of a module, or of a thread's Python code. Each has a key.
type Program interface {
	// Function returns nil for one that cannot be decoded.
	Function(key uint64) flow.Function
	// Line returns the line of an instruction.
	Line(key, at uint64) int
	// Describe names an instruction, as Frame.Describe does.
	Describe(key, at uint64) []snapshot.Frame
}

// Position is an instruction of a program.
type Position struct {
	Program      Program
	Function, At uint64
}

// Position returns the instruction that a frame with a module is in.
func (f *Frame) Position() Position {
	return Position{machineCode{f.Module}, f.Module.file.Entry(f.site()), f.site()}
}

type machineCode struct{ *Module }

func (m machineCode) Function(entry uint64) flow.Function { return m.file.Flow(entry) }
func (m machineCode) Line(_, at uint64) int               { return m.file.Line(at) }

func (m machineCode) Describe(_, at uint64) []snapshot.Frame {
	return (&Frame{PC: at + m.bias, Module: m.Module}).Describe(true)
}

// ScriptPositions returns the instruction that each frame of a thread's Script is at now.
func (p *Process) ScriptPositions(t *Thread) (positions []Position) {
	if len(t.Script) == 0 {
		return nil
	}
	mem := p.Memory()
	program := &pythonCode{p.interpreter, mem, p.interpreter.Definitions(mem, t.script.Code)}
	for i, code := range t.script.Code {
		positions = append(positions, Position{program, code, uint64(p.interpreter.Offset(mem, t.script.Objects[i], code))})
	}
	return positions
}

type pythonCode struct {
	interpreter *python.Interpreter
	mem         io.ReaderAt
	defined     map[string]uint64
}

func (c *pythonCode) Function(code uint64) flow.Function {
	f := c.interpreter.Flow(c.mem, code)
	for i := range f {
		if f[i].Kind == flow.Call {
			f[i].Function = c.defined[strings.TrimPrefix(f[i].Callee, ".")]
		}
	}
	return f
}

func (c *pythonCode) Line(code, at uint64) int { return c.Describe(code, at)[0].Line }

func (c *pythonCode) Describe(code, at uint64) []snapshot.Frame {
	frame, _ := c.interpreter.Frame(c.mem, code, int(at)) // what cannot be read has no line
	return []snapshot.Frame{frame}
}
