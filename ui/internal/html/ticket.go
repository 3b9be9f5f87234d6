package html

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// ticket is what those who run the machine ask about a job, beside its programs.
type ticket struct {
	Hosts []hostRow
	// MoreHosts counts those that have no row.
	MoreHosts int
	Settings  []setting
}

type hostRow struct {
	Name  string
	Ranks snapshot.RankSet
	// PIDs are in the order of Ranks.
	PIDs string
}

type setting struct {
	Text string
	// Ranks is empty if all have it.
	Ranks snapshot.RankSet
}

func newTicket(j *view.Job) ticket {
	const mostHosts = 256
	ranksOn, rank := map[string][]int{}, 0
	for host := range j.Table().Hosts() {
		ranksOn[host] = append(ranksOn[host], rank)
		rank++
	}
	delete(ranksOn, "")
	var rows []hostRow
	for host, ranks := range ranksOn {
		rows = append(rows, hostRow{Name: host, Ranks: snapshot.NewRankSet(ranks...)})
	}
	blamed := func(r hostRow) int { return min(1, r.Ranks.Intersect(j.Roots).Len()) }
	slices.SortFunc(rows, func(a, b hostRow) int { return cmp.Or(blamed(b)-blamed(a), a.Ranks.Min()-b.Ranks.Min()) })
	t := ticket{Hosts: rows[:min(len(rows), mostHosts)], MoreHosts: max(0, len(rows)-mostHosts), Settings: settingsOf(j)}
	for i := range t.Hosts {
		t.Hosts[i].PIDs = pidsOf(j, ranksOn[t.Hosts[i].Name])
	}
	return t
}

func pidsOf(j *view.Job, ranks []int) string {
	const most = 256
	entries := j.Reader()
	var pids []string
	for _, rank := range ranks[:min(len(ranks), most)] {
		if pid := entries.Borrow(rank).PID; pid != 0 {
			pids = append(pids, strconv.Itoa(pid))
		} else {
			pids = append(pids, "?")
		}
	}
	if len(ranks) > most {
		pids = append(pids, "and "+wording.Number(int64(len(ranks)-most))+" more")
	}
	return strings.Join(pids, " ")
}

func settingsOf(j *view.Job) (settings []setting) {
	const most = 200
	having := map[string][]snapshot.RankSet{}
	for _, s := range j.Setups {
		for name, value := range s.Env {
			having[name+"="+value] = append(having[name+"="+value], s.Ranks)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(having))[:min(len(having), most)] {
		s := setting{Text: text}
		if ranks := (snapshot.RankSet{}).Union(having[text]...); !ranks.Equal(j.All()) {
			s.Ranks = ranks
		}
		settings = append(settings, s)
	}
	return settings
}
