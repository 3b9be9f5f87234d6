package merge

import (
	"reflect"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

func TestProgramsJoinAlikeInAnyGrouping(t *testing.T) {
	libc, old, fresh := snapshot.Module{Path: "/libc"}, snapshot.Module{Path: "/libx", BuildID: "01"}, snapshot.Module{Path: "/libx", BuildID: "02"}
	part := func(rank int, modules ...snapshot.Module) snapshot.Job {
		return snapshot.Job{Programs: []snapshot.Program{{Ranks: snapshot.NewRankSet(rank), Path: "/app", Folder: string(rune('a' + rank)), Modules: modules}}}
	}
	join := func(parts ...snapshot.Job) snapshot.Job { return snapshot.Job{Programs: joinPrograms(parts)} }
	a, b, c, d := part(0, libc, fresh), part(1, libc, old), part(2, libc, fresh), part(3, libc)
	fresh.Ranks, old.Ranks = snapshot.NewRankSet(0, 2), snapshot.NewRankSet(1)
	want := []snapshot.Program{{Ranks: snapshot.RankRange(0, 4), Path: "/app", Folder: "a", Modules: []snapshot.Module{libc, fresh, old}}}
	for i, got := range []snapshot.Job{join(a, b, c, d), join(d, c, b, a), join(join(a, b), join(c, d)), join(join(c, a), join(d, b)), join(join(b, c, d), a), join(join(a, b, c, d))} {
		if !reflect.DeepEqual(got.Programs, want) {
			t.Errorf("grouping %d gives %+v", i, got.Programs)
		}
	}
}
