package find

import (
	"slices"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/pmixtool"
	"github.com/pdbg/pdbg/snapshot"
)

// No launcher can be made to give a wrong table on demand, so this one is made up.
func TestAWrongTableIsCorrected(t *testing.T) {
	m := &machine{host: "here", byPID: map[int]*process{}}
	add := func(pid int, parent *process, id identity) *process {
		p := &process{pid: pid, parent: parent, identity: id, env: "\x00A=1\x00"}
		m.all, m.byPID[pid] = append(m.all, p), p
		if parent != nil {
			parent.children = append(parent.children, p)
		}
		return p
	}
	const base = 1 << 23 // above any real pid
	launcher := add(base, nil, identity{})
	launcher.Name = "mpirun"
	for rank := range 5 {
		add(base+10+rank, launcher, identity{known: true, job: "j", rank: rank, size: 7, localSize: 6})
	}
	procs := []pmixtool.Proc{
		{Rank: 0, Host: "here.cluster", PID: base + 10},
		{Rank: 1, Host: "here", PID: base + 12}, // repeated
		{Rank: 2, Host: "here", PID: base + 12},
		{Rank: 3, Host: "here", PID: 0},
		{Rank: 4, Host: "here", PID: base + 99}, // dead
		{Rank: 5, Host: "here", PID: base},      // somebody else's, and the rank is nowhere
		{Rank: 6, Host: "there", PID: base + 10},
	}
	job := m.fromTables(m.sites()[0], snapshot.SourcePMIx, []table{{"j", procs}})[0]
	local := func(pid int) Rank { return Rank{Host: "here", PID: pid, Local: true} }
	want := []Rank{local(base + 10), local(base + 11), local(base + 12), local(base + 13), local(base + 14), {Host: "here"}, {Host: "there", PID: base + 10}}
	if !slices.Equal(job.Ranks, want) || len(job.Notes) != 1 || !strings.Contains(job.Notes[0], "ranks 1-5") {
		t.Errorf("ranks are %+v, notes %q", job.Ranks, job.Notes)
	}
}
