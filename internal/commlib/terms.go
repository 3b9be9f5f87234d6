package commlib

import (
	"slices"

	"github.com/pdbg/pdbg/snapshot"
)

// Terms are what a sentence about a library needs: its words, and the facts that decide
// whether a piece of advice holds for it.
type Terms struct {
	// Name is as in "waiting outside MPI".
	Name string
	// Comm is its word for a communicator. The plural adds an s.
	Comm string
	// Init and Final are the calls that start and end it.
	Init, Final string
	// NonblockingReceive and Exchange are the calls that cure a cycle of sends or of receives.
	NonblockingReceive, Exchange string
	// StartupService is how its ranks find each other, as in "suspect ...".
	StartupService string
	// Timeout names the limit at which its calls give up. It is empty if they wait for ever.
	Timeout string

	// MustFinalize is set if it is an error for a rank to exit without calling Final.
	MustFinalize bool
	// Traceable is set if --trace and --check work on it.
	Traceable bool
	// RaisesIfPeerGone is set if a call that needs a rank which has exited raises an error.
	RaisesIfPeerGone bool

	// AdviceIfMessagesWait, if set, is for a cycle of sends and receives, in place of the advice on the calls above.
	AdviceIfMessagesWait string
	// AdviceIfAborted has, by a function in which the library aborts a rank, what that means.
	AdviceIfAborted map[string]string
	// AdviceIfBehind has, by the name of the call in which a rank waits, what to do about
	// other ranks that have issued fewer collectives. Most calls have no entry.
	AdviceIfBehind map[string]string
}

// TermsOf returns the terms for a sentence about a whole job. They are MPI's if the job
// uses MPI among others, or if its libraries are unknown.
func TermsOf(job *snapshot.Job) *Terms { return TermsOfFirst(job.Libraries) }

// TermsOfFirst returns the terms of the first of Libraries that is among ids, or else MPI's.
func TermsOfFirst(ids []snapshot.Library) *Terms {
	return &first(func(l *Library) bool { return slices.Contains(ids, l.ID) }).Terms
}

// TermsOfCall returns the terms of a call's library, or those of the job if call is nil.
func TermsOfCall(job *snapshot.Job, call *snapshot.Call) *Terms {
	switch {
	case call == nil:
		return TermsOf(job)
	case call.Library == "": // in an older file, or a call that is known only by its name
		return &Defining(call.Name).Terms
	}
	return &ByID(call.Library).Terms
}

// TermsOfComm returns the terms of a communicator's library, or those of the job if comm is nil.
func TermsOfComm(job *snapshot.Job, comm *snapshot.Comm) *Terms {
	if comm == nil {
		return TermsOf(job)
	}
	return &ByID(comm.Library).Terms
}

// ByID returns the library with an id, or else MPI.
func ByID(id snapshot.Library) *Library {
	return first(func(l *Library) bool { return l.ID == id })
}

// Defining returns the library that has a row for a call, or else MPI, whose vendors add functions.
func Defining(call string) *Library {
	return first(func(l *Library) bool { return l.Calls[call].Class != Unknown })
}

func first(holds func(*Library) bool) *Library {
	if i := slices.IndexFunc(Libraries, holds); i >= 0 {
		return Libraries[i]
	}
	return MPI
}

// Union returns the ids that are in either list, in the order of Libraries.
func Union(a, b []snapshot.Library) (ids []snapshot.Library) {
	for _, l := range Libraries {
		if slices.Contains(a, l.ID) || slices.Contains(b, l.ID) {
			ids = append(ids, l.ID)
		}
	}
	return ids
}
