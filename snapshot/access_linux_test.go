package snapshot_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

func existingFile(t *testing.T, mode fs.FileMode) string {
	path := filepath.Join(t.TempDir(), "saved.json")
	mpitest.Must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, mode)))
	return path
}

func saveOver(t *testing.T, path string) (st unix.Stat_t) {
	mpitest.Must(t, (&snapshot.Snapshot{SchemaVersion: snapshot.SchemaVersion, Verdict: snapshot.Finished}).Save(path))
	_, err := snapshot.Load(path)
	mpitest.Must(t, errors.Join(err, unix.Stat(path, &st)))
	return st
}

func TestSaveKeepsTheMode(t *testing.T) {
	for _, mode := range []fs.FileMode{0o600, 0o640, 0o666} {
		path := existingFile(t, mode)
		mpitest.Must(t, os.Symlink(path, path+".link"))
		for _, name := range []string{path, path + ".link"} {
			if got := fs.FileMode(saveOver(t, name).Mode).Perm(); got != mode {
				t.Errorf("%s had mode %v, and has %v", name, mode, got)
			}
		}
	}
}

func TestSaveKeepsTheOwner(t *testing.T) {
	mpitest.NeedRoot(t)
	path := existingFile(t, 0o640)
	mpitest.Must(t, os.Chown(path, 12345, 54321))
	if st := saveOver(t, path); st.Uid != 12345 || st.Gid != 54321 {
		t.Errorf("the owner is %d:%d", st.Uid, st.Gid)
	}
}

// The mode of a file with such a list shows the list's mask in place of the group's rights.
func TestSaveKeepsTheAccessControlList(t *testing.T) {
	const name, version, noID = "system.posix_acl_access", 2, 1<<32 - 1
	const owner, namedUser, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
	type entry struct {
		Tag, Rights uint16
		ID          uint32
	}
	acl, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian,
		[]entry{{owner, 6, noID}, {namedUser, 4, uint32(os.Geteuid())}, {group, 0, noID}, {mask, 4, noID}, {others, 0, noID}})
	mpitest.Must(t, err)
	path := existingFile(t, 0o600)
	if err := unix.Setxattr(path, name, acl, 0); err != nil {
		t.Skip("the file system has no access control lists: ", err)
	}
	saveOver(t, path)
	got := make([]byte, len(acl))
	if _, err := unix.Getxattr(path, name, got); err != nil || !bytes.Equal(got, acl) {
		t.Errorf("the list is %x, want %x: %v", got, acl, err)
	}
}
