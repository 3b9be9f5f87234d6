// Package snapshot is pdbg's data model and its saved form: what one look at
// one or more MPI jobs saw, and what was concluded from it.
//
// Every string in a snapshot may come from a rank's memory or from a file of
// unknown origin. Escape it before showing it.
package snapshot

import "time"

// SchemaVersion is the format that this package writes.
const SchemaVersion = 1

// Snapshot is the document that `pdbg dump --json` prints.
type Snapshot struct {
	SchemaVersion int     `json:"schema_version"`
	Verdict       Verdict `json:"verdict"`
	// Findings explain the verdict, the most useful first.
	Findings []Finding `json:"findings"`
	// Warnings are worth knowing whatever the verdict.
	Warnings []Finding `json:"warnings,omitempty"`
	// Doubts say why a stall is not a proven deadlock.
	Doubts []string `json:"doubts,omitempty"`
	// Assumptions are what a proof could not check, each with its bound in time.
	Assumptions []string `json:"assumptions,omitempty"`
	// ExitStatus is the launcher's own status, once `pdbg run` or `pdbg watch` has seen it
	// end: its exit code, or 128 plus the signal that ended it.
	ExitStatus *int `json:"exit_status,omitempty"`
	// Stage is what `pdbg run` or `pdbg watch` knew of the jobs' command. It is absent while ranks run.
	Stage Stage `json:"stage,omitempty"`
	// WhyNoRanks is given with StageNoRanks.
	WhyNoRanks string `json:"why_no_ranks,omitempty"`
	// Taken is when the last look began.
	Taken time.Time `json:"taken,omitzero"`
	// Looks is the number of looks that the verdict rests on.
	Looks int `json:"looks,omitempty"`
	// Tool is the name and version of the program that took the snapshot.
	Tool string `json:"tool,omitempty"`
	Jobs []Job  `json:"jobs"`
}

// Stage is how far a watched command has got.
type Stage string

// The stages.
const (
	// StageNoRanks and StageRanksExited are of a command that runs with no rank: it has had none, or has none left.
	StageNoRanks     Stage = "no-ranks"
	StageRanksExited Stage = "ranks-exited"
	// StageEnded is of jobs that are over. Their ranks are as they were at the first failure or early exit.
	StageEnded Stage = "ended"
	// StageTimedOut is StageEnded with a command that had still not exited at the time-out.
	StageTimedOut Stage = "timed-out"
)

// Source is how a job's ranks were found.
type Source string

// The ways of finding ranks.
const (
	SourcePMIx  Source = "pmix"
	SourceMPIR  Source = "mpir"
	SourceProc  Source = "proc"
	SourceSlurm Source = "slurm"
	SourceFlux  Source = "flux"
	SourcePALS  Source = "pals"
	SourceCore  Source = "core"
)

// Job is one MPI_COMM_WORLD. What its ranks have in common is stored once.
type Job struct {
	ID string `json:"id"`
	// Size is the size of MPI_COMM_WORLD.
	Size   int    `json:"size"`
	Source Source `json:"source"`
	// MPI is the name and version of the job's first library, for display; empty if unknown.
	MPI string `json:"mpi"`
	// Libraries are those that the ranks use. If it is absent, the job is taken for MPI's.
	Libraries []Library `json:"libraries,omitempty"`
	// Command is the first words of a rank's command, without folders or an
	// interpreter, and up to any that might hold a secret.
	Command string `json:"command,omitempty"`
	// Ranks holds one entry for every rank, read or not: Ranks[i].Rank is i.
	Ranks []Rank `json:"ranks"`
	// Classes is nil unless it stands in for Ranks. Len and At read either.
	Classes Classes `json:"-"`
	// Stacks are the distinct stacks that threads refer to by index.
	Stacks []Stack `json:"stacks,omitempty"`
	// Comms are the communicators that the ranks' calls and queues name.
	Comms []Comm `json:"comms,omitempty"`
	// Setups are the distinct configurations among the ranks.
	Setups []Setup `json:"setups,omitempty"`
	// Programs are the executables that the ranks run, with their libraries.
	Programs []Program `json:"programs,omitempty"`
	// Daemons are the launcher and the processes between it and the ranks.
	Daemons []Daemon `json:"daemons,omitempty"`
	// Waits is the wait-for graph.
	Waits []Wait `json:"waits,omitempty"`
	// Partings are what was found out about the ranks of the first findings.
	Partings []Parting `json:"partings,omitempty"`
	// Hindrances are what the nodes did to slow the ranks down.
	Hindrances []Hindrance `json:"hindrances,omitempty"`
	// Profile is present if the ranks were sampled.
	Profile *Profile `json:"profile,omitempty"`
	// Failure is the first thing that went wrong, if pdbg saw it happen.
	Failure *Failure `json:"failure,omitempty"`
	// LastProgress is when a watched job last made MPI progress.
	LastProgress time.Time `json:"last_progress,omitzero"`
	// Ended is when the last rank of a watched job went away.
	Ended time.Time `json:"ended,omitzero"`
	// ExitStatus is the launcher's status, as in Snapshot.ExitStatus.
	ExitStatus *int `json:"exit_status,omitempty"`
	// Earlier is absent if the verdict rests on one look.
	Earlier *EarlierLook `json:"earlier,omitempty"`
	// Notes are problems met while finding the ranks.
	Notes []string `json:"notes,omitempty"`
}

// Comm is a communicator.
type Comm struct {
	// ID is the same on every member and differs between communicators.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Library is the one that it belongs to; MPI if absent.
	Library Library `json:"library,omitempty"`
	// Members are world ranks; for an inter-communicator, those of one side.
	Members RankSet `json:"members"`
	// Remote is the other side of an inter-communicator.
	Remote RankSet `json:"remote,omitzero"`
	// Foreign is set when some members belong to another job or could not be
	// read, so that Members and Remote are not everyone.
	Foreign bool `json:"foreign,omitempty"`
}

// Setup is how some ranks are configured.
type Setup struct {
	Ranks RankSet `json:"ranks"`
	// Library is the path of the MPI library; LibraryID is its build-id.
	Library   string `json:"library,omitempty"`
	LibraryID string `json:"library_id,omitempty"`
	// Env holds the allow-listed variables that tune MPI and its networks.
	Env map[string]string `json:"env,omitempty"`
}

// Comm returns the communicator with the given id, or nil.
func (j *Job) Comm(id string) *Comm {
	for i := range j.Comms {
		if j.Comms[i].ID == id {
			return &j.Comms[i]
		}
	}
	return nil
}

// Frames returns the stack of one of the job's threads, innermost frame first.
func (j *Job) Frames(t *Thread) []Frame {
	if t.Stack < 0 || t.Stack >= len(j.Stacks) {
		return nil
	}
	return j.Stacks[t.Stack].Frames
}

// Job returns the job with the given id, or nil.
func (s *Snapshot) Job(id string) *Job {
	for i := range s.Jobs {
		if s.Jobs[i].ID == id {
			return &s.Jobs[i]
		}
	}
	return nil
}
