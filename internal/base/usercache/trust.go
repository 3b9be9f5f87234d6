package usercache

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const writableByOthers = 0o022

// checkKept returns an error unless a path below a root, and all within it, is the user's alone.
func checkKept(root, path string) error {
	if err := checkOwn(root, path); err != nil {
		return err
	}
	return filepath.WalkDir(path, func(within string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return checkOwn(root, within)
	})
}

// checkOwn returns an error unless a root and each step from there to a path is the user's alone.
func checkOwn(root, path string) error {
	if path != root {
		if err := checkOwn(root, filepath.Dir(path)); err != nil {
			return err
		}
	}
	if err := CheckPath(path); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	if int(st.Uid) != os.Geteuid() {
		return errOwner(path, &st)
	}
	if st.Mode&writableByOthers != 0 { // sticky or not: others could add to it
		return errWritable(path)
	}
	return nil
}

// CheckPath returns an error if another user could change what an absolute path leads to,
// through any folder or symbolic link on the way.
func CheckPath(path string) error {
	const mostLinks = 40
	at, steps := "/", strings.Split(path, "/")
	for links := 0; len(steps) > 0; {
		next := filepath.Join(at, steps[0])
		steps = steps[1:]
		var st unix.Stat_t
		if err := unix.Lstat(next, &st); err != nil {
			return &fs.PathError{Op: "lstat", Path: next, Err: err}
		}
		if int(st.Uid) != os.Geteuid() && !isSystem(st.Uid) {
			return errOwner(next, &st)
		}
		if st.Mode&unix.S_IFMT != unix.S_IFLNK {
			// In a sticky folder, such as /tmp, only an entry's owner can replace it.
			sticky := st.Mode&unix.S_IFMT == unix.S_IFDIR && st.Mode&unix.S_ISVTX != 0
			if st.Mode&writableByOthers != 0 && !sticky {
				return errWritable(next)
			}
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return err
		}
		if links++; links > mostLinks {
			return &fs.PathError{Op: "follow", Path: path, Err: unix.ELOOP}
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		steps = append(strings.Split(target, "/"), steps...)
	}
	return nil
}

func errOwner(path string, st *unix.Stat_t) error {
	return fmt.Errorf("%s belongs to another user (uid %d)", path, st.Uid)
}

func errWritable(path string) error { return fmt.Errorf("other users can write to %s", path) }

// isSystem reports whether an owner is root. A container that maps only the user's own id
// shows root's folders, like all others, as nobody's.
func isSystem(uid uint32) bool {
	const nobody = 65534
	return uid == 0 || (uid == nobody && mapsOneUser())
}

var mapsOneUser = sync.OnceValue(func() bool {
	text, _ := os.ReadFile("/proc/self/uid_map") // a kernel without it has no such containers
	fields := strings.Fields(string(text))
	return len(fields) == 3 && fields[2] == "1"
})
