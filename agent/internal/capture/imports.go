package capture

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// importProgress stands in for the digest of a rank that still imports installed packages, which may take
// minutes. It changes as the import goes on, and is empty for any other rank.
func importProgress(main *attach.Thread) string {
	inner := slices.IndexFunc(main.Script, commlib.IsImporting)
	isUsers := func(f snapshot.Frame) bool {
		return commlib.ScriptOrigin(f.File) == snapshot.OriginProgram && !commlib.IsInstalledPath(f.File) && f.File != "<string>"
	}
	if inner < 0 || slices.ContainsFunc(main.Script[:inner], isUsers) {
		return ""
	}
	digest := fnv.New64a()
	fmt.Fprint(digest, main.Script)
	if main.State == snapshot.StateRunning {
		fmt.Fprint(digest, main.CPU)
	}
	return strconv.FormatUint(digest.Sum64(), 16)
}
