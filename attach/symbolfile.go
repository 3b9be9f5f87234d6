package attach

import (
	"github.com/pdbg/pdbg/attach/internal/elfx"
	"github.com/pdbg/pdbg/snapshot"
)

// SymbolFile is an executable, a library or a separate debug file that no process need have loaded.
type SymbolFile struct{ file *elfx.File }

// OpenSymbols opens an ELF file, to name the addresses of a saved snapshot.
func OpenSymbols(path string) (SymbolFile, error) {
	file, err := elfx.Open(path, "", path)
	return SymbolFile{file}, err
}

// BuildID is empty if the file has none.
func (s SymbolFile) BuildID() string { return s.file.BuildID }

// HasLines reports whether the file, or a debug file that belongs to it, has debug information.
func (s SymbolFile) HasLines() bool { return s.file.DWARF() != nil }

// HasSymbols reports whether the file has more symbols than those that it exports.
func (s SymbolFile) HasSymbols() bool {
	table, _ := s.file.Section(".symtab")
	return table != nil
}

// Describe names a frame's CallAt, as Frame.Describe does.
func (s SymbolFile) Describe(f snapshot.Frame) []snapshot.Frame {
	return describe(s.file, f.Module, f.CallAt, true)
}

// Close lets go of the file.
func (s SymbolFile) Close() { s.file.Close() }

// SystemDebugFile returns where a distribution puts the debug file of a build.
func SystemDebugFile(buildID string) string { return elfx.SystemDebugFile(buildID) }

// CachedDebugFile returns where debuginfod's clients keep it, or "" if the user has no cache.
func CachedDebugFile(buildID string) string { return elfx.CachedDebugFile(buildID) }
