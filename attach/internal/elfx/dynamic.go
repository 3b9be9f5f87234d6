package elfx

import (
	"debug/elf"
	"iter"
	"maps"
	"path"
)

// Dependencies is what a file tells the dynamic loader.
type Dependencies struct {
	// SOName is the name by which other files ask for this one.
	SOName string
	// Needed are the names that it asks for, without folders.
	Needed []string
}

// Dependencies returns the file's own name and those of the libraries that it needs.
func (f *File) Dependencies() Dependencies { return f.dependencies() }

func (f *File) readDependencies() (d Dependencies) {
	const entrySize = 16
	names, _ := f.Section(".dynstr")
	for _, p := range f.progs {
		if p.Type != elf.PT_DYNAMIC {
			continue
		}
		for entry := f.slice(p.Off, p.Filesz); len(entry) >= entrySize; entry = entry[entrySize:] {
			switch elf.DynTag(le.Uint64(entry)) {
			case elf.DT_SONAME:
				d.SOName = cString(names, le.Uint32(entry[8:]))
			case elf.DT_NEEDED:
				d.Needed = append(d.Needed, path.Base(cString(names, le.Uint32(entry[8:]))))
			}
		}
	}
	return d
}

// Exports reports whether other files can link to a symbol of this one. Unlike
// Lookup it never reads the full symbol table, which can be large.
func (f *File) Exports(name string) bool {
	return f.exported.get(name, func(name string) bool { return f.lookupExported(name).Name != "" })
}

// Imports returns the symbols that the loader finds for the file, in no order.
func (f *File) Imports() iter.Seq[string] { return maps.Values(f.imports()) }
