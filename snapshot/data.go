package snapshot

import "slices"

// WithoutData returns the snapshot as it is saved by default: without the values of the program's variables.
func (s *Snapshot) WithoutData() *Snapshot {
	bare := *s
	bare.Jobs, bare.Findings = slices.Clone(s.Jobs), slices.Clone(s.Findings)
	for i := range bare.Jobs {
		job := &bare.Jobs[i]
		if job.Failure != nil {
			job.Failure = new(*job.Failure)
			job.Failure.Locals = nil
		}
		job.Partings = slices.Clone(job.Partings)
		for k := range job.Partings {
			p := &job.Partings[k]
			p.Branches, p.Values = withoutValues(p.Branches...), namesOnly(p.Values)
		}
	}
	for i := range bare.Findings {
		f := &bare.Findings[i]
		f.OtherBranches, f.Values = withoutValues(f.OtherBranches...), namesOnly(f.Values)
		if f.Branch != nil {
			f.Branch = &withoutValues(*f.Branch)[0]
		}
	}
	return &bare
}

func withoutValues(branches ...Branch) []Branch {
	branches = slices.Clone(branches)
	for i := range branches {
		branches[i].Values = namesOnly(branches[i].Values)
	}
	return branches
}

// namesOnly keeps which variables differ, and on which ranks.
func namesOnly(differences []Difference) []Difference {
	differences = slices.Clone(differences)
	for i := range differences {
		values := slices.Clone(differences[i].Values)
		for k := range values {
			values[k].Value = ""
		}
		differences[i].Values = values
	}
	return differences
}
