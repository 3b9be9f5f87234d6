package capture

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// This file finds the file systems that a rank needs, and that are full.

// littleShared is the room in /dev/shm under which a library's segments may not fit.
const littleShared = 1 << 30

// place is somewhere that a rank may write to.
type place struct {
	// path leads there from pdbg. folder and file are the rank's names; file is empty unless it is being written.
	path, folder, file string
}

// places returns the files that the rank writes, and then the folders in which it may make some.
func (u *usage) places() (places []place) {
	const mostFiles = 64 // of a rank that only stands still
	root, p := procfs.Path(u.id, "root"), u.rank.Process
	if u.mappedFile != "" {
		places = append(places, place{root + filepath.Dir(u.mappedFile), filepath.Dir(u.mappedFile), u.mappedFile})
	}
	fds := u.fds
	if !u.failed {
		fds = fds[max(0, len(fds)-mostFiles):]
	}
	for _, fd := range slices.Backward(fds) {
		// MPI keeps its own files in /dev/shm open, whether or not it needs more room there.
		if f := procfs.FileOf(u.id, fd); strings.HasPrefix(f.Link, "/") && !strings.HasPrefix(f.Link, "/dev/") {
			if _, writing := f.OpenFor(); writing {
				places = append(places, place{f.Path, filepath.Dir(f.Link), f.Link})
			}
		}
	}
	cwd, _ := os.Readlink(procfs.Path(u.id, "cwd"))
	temp := cmp.Or(p.Getenv("TMPDIR"), "/tmp")
	return append(places, place{path: procfs.Path(u.id, "cwd"), folder: cwd}, place{path: root + "/dev/shm", folder: "/dev/shm"}, place{path: root + temp, folder: temp})
}

func (u *usage) space() (reached []snapshot.Limit) {
	const leastFree = 16 << 20
	places := u.places()
	if u.met(unix.EDQUOT) {
		l := snapshot.Limit{Kind: snapshot.ReasonQuota, Refused: true}
		if written := slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.file == "" }); len(written) == 1 {
			l.Path, l.File = written[0].folder, written[0].file
		}
		return []snapshot.Limit{l}
	}
	seen := map[uint64]bool{}
	for _, p := range places {
		space, known := procfs.SpaceAt(p.path)
		if !known || seen[space.Device] {
			continue
		}
		seen[space.Device] = true
		l := snapshot.Limit{Path: p.folder, File: p.file, Refused: u.met(unix.ENOSPC) || (p.file != "" && p.file == u.mappedFile)}
		// Open MPI and UCX do not keep a segment that does not fit, so nothing need be full.
		if space.Free <= min(space.Size/100, leastFree) || (p.folder == "/dev/shm" && space.Free < u.sharedWanted) {
			l.Kind, l.Max, l.Used = u.sortOfFolder(p.folder), space.Size, space.Size-space.Free
		} else if space.Files > 0 && space.FreeFiles == 0 {
			l.Kind, l.Max, l.Used = snapshot.ReasonInodes, space.Files, space.Files
		} else {
			continue
		}
		reached = append(reached, l)
	}
	if reached == nil && u.met(unix.ENOSPC) { // the file has been closed, or its room was refused all at once
		return []snapshot.Limit{{Kind: snapshot.ReasonDiskFull, Refused: true}}
	}
	return reached
}

// LackOfSharedMemory is for a rank that has crashed and gone before it could be read, as in the first moments of its library's
// start-up. A page that /dev/shm has no room for gives SIGBUS. The folder is read as the first of some other processes sees it.
func LackOfSharedMemory(signal unix.Signal, others []int) []snapshot.Limit {
	for _, pid := range others {
		space, known := procfs.SpaceAt(procfs.Path(pid, "root/dev/shm"))
		if used := space.Size - space.Free; known && space.Free < littleShared && (signal == unix.SIGBUS || mostly(used, space.Size)) {
			return []snapshot.Limit{{Kind: snapshot.ReasonShmFull, Path: "/dev/shm", Max: space.Size, Used: used}}
		} else if known {
			break
		}
	}
	return nil
}

func (u *usage) sortOfFolder(folder string) snapshot.Reason {
	within := func(top string) bool { return strings.HasPrefix(folder+"/", filepath.Clean(top)+"/") }
	switch {
	case within("/dev/shm"):
		return snapshot.ReasonShmFull
	case within(cmp.Or(u.rank.Process.Getenv("TMPDIR"), "/tmp")):
		return snapshot.ReasonTempFull
	}
	return snapshot.ReasonDiskFull
}
