package ui_test

import (
	"io"
	"testing"

	"pgregory.net/rapid"

	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

func wantSameAsClasses(t failer, s *snapshot.Snapshot) {
	for name, write := range map[string]func(io.Writer, *snapshot.Snapshot) error{
		"text": text(ui.Options{}), "verbose": text(ui.Options{Verbose: true}), "diff": diffFrom(s), "html": htmlPage, "junit": ui.JUnit, "dot": ui.DOT,
	} {
		if apart, shared := render(t, write, synthetic.Apart(s)), render(t, write, synthetic.InClasses(s)); apart != shared {
			t.Fatalf("%s with each rank a class of its own:\n%.4000s\nand with shared classes:\n%.4000s", name, apart, shared)
		}
	}
}

func TestSharingAClassChangesNoReport(t *testing.T) {
	for _, build := range []func(int) *synthetic.Job{synthetic.Ring, synthetic.TagTypo, synthetic.Wildcards, synthetic.Pairs, synthetic.Mesh} {
		wantSameAsClasses(t, diagnosed(build(300)))
	}
	rapid.Check(t, func(t *rapid.T) {
		j := synthetic.Damaged(t)
		j.Multiply(t, 4)
		wantSameAsClasses(t, diagnosed(j.Mend()))
	})
}

func TestAPageSaysWhoseQueuesItLacks(t *testing.T) {
	s := synthetic.InClasses(diagnosed(synthetic.Mesh(20000)))
	contains(t, render(t, text(ui.Options{}), s), "in at least ", "more ranks")
	dom, _ := browse(t, s, "")
	contains(t, dom, "root cause: 20,000", "This page has no room for the queues of ")
}
