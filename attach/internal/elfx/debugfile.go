package elfx

import (
	"hash/crc32"
	"os"
	"path/filepath"
)

// debugCandidates lists where distributions, debuginfod clients and objcopy
// put the debug information of the file called name.
func (f *File) debugCandidates(root, name string) []string {
	var paths []string
	if id := f.BuildID; len(id) > 2 {
		byID := filepath.Join("/usr/lib/debug/.build-id", id[:2], id[2:]+".debug")
		paths = append(paths, root+byID, byID)
		if cache := os.Getenv("DEBUGINFOD_CACHE_PATH"); cache != "" {
			paths = append(paths, filepath.Join(cache, id, "debuginfo"))
		} else if cache, err := os.UserCacheDir(); err == nil {
			paths = append(paths, filepath.Join(cache, "debuginfod_client", id, "debuginfo"))
		}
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
