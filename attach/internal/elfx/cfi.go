package elfx

import (
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// Row says how to find the caller's registers at one address.
type Row struct {
	// Start and End bound the function.
	Start, End uint64
	CFA        frame.DWRule
	Saved      []SavedRegister
	// Return is the register that holds the return address.
	Return uint64
	// Outermost is set where the stack ends.
	Outermost bool
	// Signal is set in the code that returns from a signal handler.
	Signal bool
}

// SavedRegister is the rule that recovers one register.
type SavedRegister struct {
	Number uint64
	frame.DWRule
}

type fdeIndex = frame.FrameDescriptionEntries

// Row returns the unwind rules at an address, or nil if it has none.
func (f *File) Row(addr uint64) *Row {
	return f.rows.get(addr, func(addr uint64) *Row {
		fde := f.indexedFDE(addr)
		if fde == nil {
			fde, _ = f.allFDEs().FDEForPC(addr)
			if fde == nil {
				return nil
			}
		}
		if f.machine == elf.EM_AARCH64 {
			plain := *fde
			plain.Instructions = withoutSigning(fde.Instructions)
			fde = &plain
		}
		rules, err := fde.EstablishFrame(addr)
		if err != nil {
			return nil
		}
		row := &Row{Start: fde.Begin(), End: fde.End(), CFA: rules.CFA, Return: rules.RetAddrReg,
			Signal: strings.Contains(fde.CIE.Augmentation, "S")}
		for number, rule := range rules.Regs {
			// Delve reports a register that was restored as undefined.
			if rule.Rule != frame.RuleUndefined && rule.Rule != frame.RuleSameVal {
				row.Saved = append(row.Saved, SavedRegister{number, rule})
			} else if number == row.Return && rule.Rule == frame.RuleUndefined {
				row.Outermost = f.machine != elf.EM_AARCH64 || undefinesReturn(fde)
			}
		}
		return row
	})
}

// searchTable returns the sorted table of .eh_frame_hdr and its address. Each
// entry is a function's and its description's offset from that address.
func (f *File) searchTable() (table []byte, base uint64) {
	const (
		headerSize  = 12
		dataRel4    = 0x3b
		udata4      = 0x03
		fourBytesIn = 0x07 // the bits of an encoding that give its size
	)
	for _, p := range f.progs {
		if h := f.slice(p.Off, p.Filesz); p.Type == elf.PT_GNU_EH_FRAME && len(h) >= headerSize &&
			h[1]&fourBytesIn == udata4 && h[2] == udata4 && h[3] == dataRel4 {
			return h[headerSize:], p.Vaddr
		}
	}
	return nil, 0
}

// indexedFDE parses just the one description that covers addr.
func (f *File) indexedFDE(addr uint64) *frame.FrameDescriptionEntry {
	table, base := f.searchTable()
	field := func(offset int) uint64 { return base + uint64(int32(le.Uint32(table[offset:]))) }
	i := sort.Search(len(table)/8, func(i int) bool { return field(8*i) > addr }) - 1
	if i < 0 {
		return nil
	}
	record := func(addr uint64) []byte {
		data := f.At(addr)
		return data[:4+uint64(le.Uint32(data))]
	}
	at := field(8*i + 4)
	fde := record(at)
	cie := record(at + 4 - uint64(le.Uint32(fde[4:])))
	// Make a section of those two records, placed so that the description
	// keeps its address, to which its pointers are relative.
	both := slices.Concat(cie, fde)
	le.PutUint32(both[len(cie)+4:], uint32(len(cie)+4))
	parsed, err := frame.Parse(both, le, 0, 8, at-uint64(len(cie)))
	if err != nil || len(parsed) != 1 || !parsed[0].Cover(addr) {
		return nil
	}
	return parsed[0]
}

// parseAllFDEs reads the tables that have no index.
func (f *File) parseAllFDEs() (all fdeIndex) {
	if table, _ := f.searchTable(); table == nil {
		data, addr := f.Section(".eh_frame")
		all, _ = frame.Parse(data, le, 0, 8, addr)
	}
	source := f
	if d := f.debugFile(); d != nil {
		source = d
	}
	data, _ := source.Section(".debug_frame")
	more, _ := frame.Parse(data, le, 0, 8, 0)
	return all.Append(more)
}
