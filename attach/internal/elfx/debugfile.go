package elfx

import (
	"hash/crc32"
	"os"
	"path/filepath"
)

// SystemDebugFile returns where a distribution puts the debug file of a build, whose id has over two digits.
func SystemDebugFile(id string) string {
	return filepath.Join("/usr/lib/debug/.build-id", id[:2], id[2:]+".debug")
}

// CachedDebugFile returns where debuginfod's clients keep it, or "".
func CachedDebugFile(id string) string {
	if cache := os.Getenv("DEBUGINFOD_CACHE_PATH"); cache != "" {
		return filepath.Join(cache, id, "debuginfo")
	}
	if cache, err := os.UserCacheDir(); err == nil {
		return filepath.Join(cache, "debuginfod_client", id, "debuginfo")
	}
	return ""
}

// debugCandidates lists where distributions, debuginfod clients and objcopy
// put the debug information of the file called name.
func (f *File) debugCandidates(root, name string) []string {
	var paths []string
	if id := f.BuildID; len(id) > 2 {
		paths = append(paths, root+SystemDebugFile(id), SystemDebugFile(id), CachedDebugFile(id))
	}
	if data, _ := f.Section(".gnu_debuglink"); data != nil {
		link, dir := filepath.Base(cString(data, 0)), filepath.Dir(name)
		for _, in := range []string{dir, filepath.Join(dir, ".debug"), filepath.Join("/usr/lib/debug", dir)} {
			paths = append(paths, root+filepath.Join(in, link))
		}
	}
	return paths
}

// findDebugFile returns the file's separate debug file, or nil.
func (f *File) findDebugFile() *File {
	if _, has := f.sections[".debug_info"]; has || f.debugPaths == nil {
		return nil
	}
	for _, path := range f.debugPaths() {
		if d, err := Open(path, "", ""); err == nil && f.describedBy(d) {
			d.debugPaths = nil
			return d
		}
	}
	return nil
}

func (f *File) describedBy(d *File) bool {
	if f.BuildID != "" {
		return d.BuildID == f.BuildID
	}
	link, _ := f.Section(".gnu_debuglink")
	return len(link) >= 4 && crc32.ChecksumIEEE(d.data) == le.Uint32(link[len(link)-4:])
}
