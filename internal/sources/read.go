package sources

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// largestSource bounds the size of a file that is read.
const largestSource = 8 << 20

// ErrNotFound is the error of a source file that is not found.
var ErrNotFound = errors.New("is not here")

// candidates returns the places where a file compiled under a name may be now.
func candidates(name string, maps []string) []string {
	var paths []string
	// inFolder tries ever shorter ends of the name below a folder.
	inFolder := func(folder string) {
		parts := strings.Split(name, "/")
		for i := range parts {
			paths = append(paths, filepath.Join(folder, filepath.Join(parts[i:]...)))
		}
	}
	for _, entry := range maps {
		if old, now, isPair := strings.Cut(entry, "="); !isPair {
			inFolder(entry)
		} else if rest, found := strings.CutPrefix(name, old); found {
			paths = append(paths, filepath.Join(now, rest))
		}
	}
	paths = append(paths, name)
	inFolder(".")
	return paths
}

// Read returns the text of a file that was compiled under a name. Each of maps is a
// folder to look in, or OLD=NEW.
func Read(name string, maps []string) (string, error) {
	for _, path := range candidates(name, maps) {
		// A snapshot may name a device or a pipe, which must not be opened.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size() <= largestSource {
			data, err := os.ReadFile(path)
			return string(data), err
		}
	}
	return "", ErrNotFound
}
