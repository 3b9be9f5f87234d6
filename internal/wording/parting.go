package wording

import "github.com/pdbg/pdbg/snapshot"

// Fork is a branch at which a finding's ranks may have parted, in words.
type Fork struct {
	snapshot.Branch
	// Lead comes before its place.
	Lead        string
	Differences []string
}

// Forks returns a finding's branches, the likeliest first.
func Forks(f snapshot.Finding) (forks []Fork) {
	if f.Branch == nil {
		return nil
	}
	lead := "They parted at"
	if f.Branch.Effect == snapshot.Holds {
		lead = "Held there by"
	} else if len(f.OtherBranches) > 0 || f.Branch.Effect == snapshot.Shifts {
		lead = "Perhaps at"
	}
	for _, b := range append([]snapshot.Branch{*f.Branch}, f.OtherBranches...) {
		forks, lead = append(forks, Fork{b, lead, Differences(b.Values)}), "or at"
	}
	return forks
}

// Differences writes "n is 0 on rank 2, but 512 on ranks 0-1,3" for each.
func Differences(all []snapshot.Difference) (lines []string) {
	const most = 3
	list := func(values []snapshot.RankValue) string {
		var parts []string
		for _, v := range values {
			parts = append(parts, v.Value+" on "+Ranks(v.Ranks))
		}
		return List(parts, most)
	}
	for _, d := range all {
		switch {
		case d.Odd < 1 || d.Odd >= len(d.Values):
		case d.Values[0].Value == "":
			lines = append(lines, d.Name+" differs on "+Ranks(d.OddRanks())+" (--locals saves the values)")
		case d.MayHaveChanged:
			lines = append(lines, d.Name+" is now "+list(d.Values[:d.Odd])+", but "+list(d.Values[d.Odd:])+"; it may have changed since")
		default:
			lines = append(lines, d.Name+" is "+list(d.Values[:d.Odd])+", but "+list(d.Values[d.Odd:]))
		}
	}
	return lines
}
