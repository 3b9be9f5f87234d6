package procfs

import (
	"strconv"
	"strings"
	"unsafe"
)

// Mapping is one line of a process's maps file.
type Mapping struct {
	Start, End, Offset             uint64
	Readable, Writable, Executable bool
	// Shared is set if other processes can see what is written there.
	Shared bool
	// File is the device and inode, which tell files apart on one machine.
	File string
	// Path has no "(deleted)" after it.
	Path string
}

// ReadMaps returns a process's mappings in rising order.
func ReadMaps(pid int) ([]Mapping, error) {
	data, err := Read(Path(pid, "maps"), 64<<10)
	if err != nil {
		return nil, err
	}
	text := unsafe.String(unsafe.SliceData(data), len(data)) // nothing else has the bytes
	maps := make([]Mapping, 0, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		next := func(sep string) (field string) {
			field, line, _ = strings.Cut(line, sep)
			return field
		}
		hex := func(sep string) uint64 {
			n, _ := strconv.ParseUint(next(sep), 16, 64)
			return n
		}
		m := Mapping{Start: hex("-"), End: hex(" ")}
		perms := next(" ")
		m.Writable, m.Executable = strings.HasPrefix(perms, "rw"), strings.Contains(perms, "x")
		m.Readable, m.Shared = strings.HasPrefix(perms, "r"), strings.HasSuffix(perms, "s")
		m.Offset = hex(" ")
		rest := line
		m.File = strings.TrimSpace(rest[:min(len(rest), len(next(" "))+1+len(next(" ")))])
		m.Path = strings.TrimSuffix(strings.TrimSpace(line), " (deleted)")
		maps = append(maps, m)
	}
	return maps, nil
}
