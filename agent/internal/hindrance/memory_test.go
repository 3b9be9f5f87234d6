package hindrance

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// A test cannot give the machine swap space, so this changes two lines of a real status file.
func TestOnlyAGoodPartInSwapIsTold(t *testing.T) {
	mebibytes := []struct{ resident, swapped int }{{500, 0}, {500, 100}, {20, 10}, {4000, 100}, {10, 300}}
	statusOf := func(pid int) procfs.Fields {
		status := string(readStatus(os.Getpid()))
		for name, size := range map[string]int{"VmRSS": mebibytes[pid].resident, "VmSwap": mebibytes[pid].swapped} {
			status = regexp.MustCompile(`(`+name+`:\s+)\d+`).ReplaceAllString(status, fmt.Sprint("${1}", size<<10))
		}
		return procfs.Fields(status)
	}
	var ranks []snapshot.Rank
	for i := range mebibytes {
		ranks = append(ranks, snapshot.Rank{Rank: i, PID: i})
	}
	if found := swapping(ranks, statusOf); len(found) != 1 || found[0].Reason != snapshot.ReasonSwapping || found[0].Ranks.String() != "1,4" || found[0].Bytes != 400<<20 {
		t.Errorf("found %+v", found)
	}
	if found := swapping(ranks[:1], statusOf); found != nil {
		t.Errorf("with nothing in swap, found %+v", found)
	}
}
