package snapshot

import "strings"

// This file fills in what a file of an earlier release lacks, so that no reader has to know of those.

// addStage recovers the stage from the verdict and its one doubt, where earlier releases kept it.
func (s *Snapshot) addStage() {
	switch {
	case s.Stage != "":
	case s.Verdict == Finished:
		s.Stage = StageEnded
	case s.Verdict != Running || len(s.Doubts) != 1:
	case strings.HasPrefix(s.Doubts[0], "No MPI rank was found: "):
		s.Stage, s.WhyNoRanks = StageNoRanks, strings.TrimSuffix(strings.TrimPrefix(s.Doubts[0], "No MPI rank was found: "), ".")
	case strings.Contains(s.Doubts[0], "time-out"):
		s.Stage = StageTimedOut
	default:
		s.Stage = StageRanksExited
	}
}

func (j *Job) upgrade() {
	if j.Libraries != nil {
		return
	}
	j.addLibraries()
	markSystemHeaders(j.Stacks)
	if j.Earlier != nil {
		markSystemHeaders(j.Earlier.Stacks)
	}
}

func markSystemHeaders(stacks []Stack) {
	for _, s := range stacks {
		for i, f := range s.Frames {
			if f.Origin == OriginProgram && strings.HasPrefix(f.File, "/usr/include/") {
				s.Frames[i].Installed = true
			}
		}
	}
}

// addLibraries completes a job that was saved before jobs listed their libraries. Such a
// file shows PyTorch only in the name of its product and in the ids of its process groups.
func (j *Job) addLibraries() {
	const pytorch Library = "pytorch"
	for i := range j.Comms {
		if c := &j.Comms[i]; c.Library == "" && strings.HasPrefix(c.ID, "pg") {
			c.Library, j.Libraries = pytorch, []Library{LibraryMPI, pytorch}
		}
	}
	if strings.HasPrefix(j.MPI, "PyTorch ") {
		j.Libraries = []Library{pytorch}
	}
}
