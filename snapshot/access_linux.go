package snapshot

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// copyAccess gives a new file the owner, mode and access control list of the one at a
// path. Where it cannot, the file ends up open to fewer people, never to more.
func copyAccess(file *os.File, path string, old fs.FileInfo) {
	const aclName, longestACL = "system.posix_acl_access", 64 << 10
	owner, fd := old.Sys().(*syscall.Stat_t), int(file.Fd())
	_ = unix.Fremovexattr(fd, aclName) // the folder may have given it one
	groupKept := file.Chown(-1, int(owner.Gid)) == nil
	acl := make([]byte, longestACL)
	if n, err := unix.Getxattr(path, aclName, acl); err == nil && groupKept {
		groupKept = unix.Fsetxattr(fd, aclName, acl[:n], 0) == nil
	}
	mode := old.Mode().Perm()
	if !groupKept {
		mode &^= 0o070
	}
	_ = file.Chmod(mode)               // some file systems have no modes
	_ = file.Chown(int(owner.Uid), -1) // only root can give a file away
}
