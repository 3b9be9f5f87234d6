// Package junit writes a diagnosis as the XML test report that CI systems read.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/text"
	"github.com/pdbg/pdbg/ui/internal/view"
)

type counts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type report struct {
	XMLName xml.Name `xml:"testsuites"`
	counts
	Suites []suite `xml:"testsuite"`
}

type suite struct {
	counts
	ID        string     `xml:"id,attr"`
	Timestamp string     `xml:"timestamp,attr,omitempty"`
	Cases     []testCase `xml:"testcase"`
	Output    string     `xml:"system-out,omitempty"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	File    string   `xml:"file,attr,omitempty"`
	Line    int      `xml:"line,attr,omitempty"`
	Failure *failure `xml:"failure"`
}

type failure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Write writes a suite for each job. Each finding is a failed case; a job
// without any is one case, which passes if the job is well.
func Write(w io.Writer, s *snapshot.Snapshot) error {
	r := report{counts: counts{Name: "pdbg"}}
	jobs := view.Jobs(s)
	uses := map[string]int{}
	for _, j := range jobs {
		name := program(j)
		if uses[name]++; uses[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, uses[name])
		}
		st := suite{counts: counts{Name: name}, ID: safetext.Line(j.ID)}
		if !s.Taken.IsZero() {
			st.Timestamp = s.Taken.UTC().Format("2006-01-02T15:04:05")
		}
		for _, f := range j.Findings {
			st.Cases = append(st.Cases, failedCase(s, j, f))
		}
		if len(st.Cases) == 0 {
			status := j.ExitStatus
			if s.ExitStatus != nil && (len(s.Jobs) == 1 || *s.ExitStatus == 0) {
				status = s.ExitStatus
			}
			st.Cases = append(st.Cases, verdictCase(s, status))
		}
		for i, c := range st.Cases {
			st.Cases[i].Class = name
			st.Tests++
			if c.Failure != nil {
				st.Failures++
			}
		}
		d := text.New(text.Options{})
		for _, f := range s.Warnings {
			if f.Job == j.ID {
				d.Finding(f, []*view.Job{j}, "Warning: ")
			}
		}
		d.Ranks(j, j.All())
		d.Gaps(j)
		st.Output = plain(d)
		r.Suites, r.Tests, r.Failures = append(r.Suites, st), r.Tests+st.Tests, r.Failures+st.Failures
	}
	if !slices.ContainsFunc(r.Suites, func(st suite) bool { return st.Failures > 0 }) {
		r.addCommand(s)
	}
	out, err := xml.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, out)
	return err
}

// addCommand adds a suite for the command itself if there is no job, or if the command has
// failed although none of its jobs has.
func (r *report) addCommand(s *snapshot.Snapshot) {
	const name = "command"
	st := suite{counts: counts{Name: name, Tests: 1}, Cases: []testCase{verdictCase(s, s.ExitStatus)}}
	st.Cases[0].Class = name
	if st.Cases[0].Failure != nil {
		st.Failures++
	}
	if len(r.Suites) == 0 || st.Failures > 0 {
		r.Suites, r.Tests, r.Failures = append(r.Suites, st), r.Tests+st.Tests, r.Failures+st.Failures
	}
}

// program names a job alike in every run, which its id does not. CI systems follow
// a test by its class and name.
func program(j *view.Job) string {
	for i := range j.Len() {
		if exe := j.Class(i).Exe; exe != "" {
			return safetext.Line(path.Base(exe))
		}
	}
	return "job"
}

func failedCase(s *snapshot.Snapshot, j *view.Job, f snapshot.Finding) testCase {
	d := text.New(text.Options{})
	d.Finding(f, []*view.Job{j}, strings.ToUpper(string(s.Verdict))+": ")
	for _, doubt := range s.Doubts {
		d.Prose(text.Plain, "Not a proven deadlock: ", doubt)
	}
	c := testCase{
		Name:    safetext.Line(string(f.Kind) + " (" + wording.Ranks(snapshot.NewRankSet(f.Ranks...)) + ")"),
		Failure: &failure{safetext.Line(string(f.Kind)), safetext.Line(f.Summary), plain(d)},
	}
	if f.Branch != nil {
		c.File, c.Line = safetext.Line(f.Branch.File), f.Branch.Line
	} else if i := slices.IndexFunc(f.Evidence, func(e snapshot.Evidence) bool { return e.File != "" }); i >= 0 {
		c.File, c.Line = safetext.Line(f.Evidence[i].File), f.Evidence[i].Line
	}
	return c
}

func verdictCase(s *snapshot.Snapshot, status *int) testCase {
	c := testCase{Name: "no hang or crash"}
	switch verdict := safetext.Line(string(s.Verdict)); {
	case len(s.Findings) == 0 && s.Verdict != snapshot.Running && s.Verdict != snapshot.Finished:
		c.Failure = &failure{Type: verdict, Message: "The verdict is " + verdict + ".", Text: safetext.Line(strings.Join(s.Doubts, " "))}
	case status != nil && *status != 0:
		c.Failure = &failure{Type: "exit-status", Message: fmt.Sprintf("The job exited with status %d.", *status)}
	}
	return c
}

func plain(d *text.Doc) string {
	var b strings.Builder
	_ = d.Print(&b, false) // a Builder cannot fail
	return b.String()
}
