package commlib

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

func TestEachLibraryHasItsIDAndTerms(t *testing.T) {
	for _, l := range Libraries {
		if ByID(l.ID) != l {
			t.Errorf("%s has the id %q of another", l.Name, l.ID)
		}
		w := l.Terms
		for _, word := range []string{w.Name, w.Comm, w.Init, w.Final, w.NonblockingReceive, w.Exchange, w.StartupService} {
			if word == "" {
				t.Errorf("%s lacks a term: %+v", l.Name, w)
			}
		}
		for call := range l.Calls {
			if l.Calls[call].Class != Unknown && Defining(call) != l {
				t.Errorf("%s is a call of both %s and %s", call, l.Name, Defining(call).Name)
			}
		}
	}
}

func TestTermsOfCallsInAJobOfTwoLibraries(t *testing.T) {
	job := &snapshot.Job{Libraries: Union([]snapshot.Library{PyTorch.ID}, []snapshot.Library{MPI.ID})}
	for call, want := range map[*snapshot.Call]string{
		nil:                                      "MPI",
		{Name: "dist.send", Library: PyTorch.ID}: "torch.distributed",
		{Name: "Work.wait"}:                      "torch.distributed",
		{Name: "MPIX_Vendor_call"}:               "MPI",
	} {
		if got := TermsOfCall(job, call).Name; got != want {
			t.Errorf("%+v is %s's, want %s's", call, got, want)
		}
	}
}

func TestOlderFilesGetTheirTerms(t *testing.T) {
	for _, c := range []struct{ product, comm, jobTerm, commTerm string }{
		{"Open MPI 5.0.8", "c0", "communicator", "communicator"},
		{"", "c0", "communicator", "communicator"},
		{"PyTorch 2.14.0", "pg0", "process group", "process group"},
		{"MPICH 4.3.0", "pg0", "communicator", "process group"},
	} {
		s, err := snapshot.Read(strings.NewReader(`{"schema_version":1,"verdict":"stalled","jobs":[{"mpi":"` + c.product + `","comms":[{"id":"` + c.comm + `"}]}]}`))
		if err != nil {
			t.Fatal(err)
		}
		job := &s.Jobs[0]
		if ofJob, ofComm := TermsOf(job).Comm, TermsOfComm(job, job.Comm(c.comm)).Comm; ofJob != c.jobTerm || ofComm != c.commTerm {
			t.Errorf("%+v: the job says %q and the communicator %q", c, ofJob, ofComm)
		}
	}
}
