package ui_test

import (
	"context"
	"encoding/xml"
	"image/png"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pdbg/pdbg/internal/testkit/synthetic"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui"
)

// program finds a program, without which a test is skipped, except in CI.
func program(t *testing.T, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%s is missing; install %s", name, debianPackage)
	} else if err != nil {
		t.Skipf("%s is missing; install %s", name, debianPackage)
	}
	return path
}

// hostileJob has a tag mismatch, with a hostile name wherever one can go.
func hostileJob() *synthetic.Job {
	j := synthetic.TagTypo(4)
	j.ID, j.MPI, j.Comms[0].Name = synthetic.Hostile, synthetic.Hostile, synthetic.Hostile
	r := &j.Ranks[1]
	r.Host, r.Call.Function, r.Queues.Receives[0].Comm = synthetic.Hostile, synthetic.Hostile, synthetic.Hostile
	j.Stacks[0].Frames[0].Function = synthetic.Hostile
	j.Stacks[synthetic.ComputeStack].Frames[0].Function = synthetic.Hostile
	j.Sample(100, func(rank, _ int) []int { return []int{1}[:min(1, max(rank-1, 1-rank))] })
	j.Profile.Notes = []string{synthetic.Hostile}
	j.Hindrances = []snapshot.Hindrance{{Reason: snapshot.ReasonOtherProcess, Ranks: snapshot.NewRankSet(1), Host: synthetic.Hostile, Name: synthetic.Hostile, PID: 1}}
	return j
}

func TestJUnit(t *testing.T) {
	failed, three := synthetic.NewJob(1), 3
	failed.ID, failed.ExitStatus = "failed", &three
	well := synthetic.NewJob(2)
	well.Ranks[0].Exe, failed.Ranks[0].Exe = "/run-7/solver", "/run-8/solver"
	var report struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Class   string `xml:"classname,attr"`
			Line    int    `xml:"line,attr"`
			Failure *struct {
				Type    string `xml:"type,attr"`
				Message string `xml:"message,attr"`
			} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	got := render(t, ui.JUnit, diagnosed(hostileJob(), well, failed))
	if err := xml.Unmarshal([]byte(got), &report); err != nil || report.Tests != 3 || report.Failures != 2 || len(report.Cases) != 3 {
		t.Fatalf("want 3 cases of which 2 failed (%v):\n%s", err, got)
	}
	hang := report.Cases[0]
	if hang.Name != "tag-mismatch (ranks 1,3)" || hang.Line != 8 || !strings.HasPrefix(hang.Failure.Message, "Rank 1 waits") {
		t.Errorf("wrong first case:\n%s", got)
	}
	if report.Cases[1].Class != "solver" || report.Cases[2].Class != "solver-2" || report.Cases[1].Failure != nil || report.Cases[2].Failure.Type != "exit-status" {
		t.Errorf("wrong other cases:\n%s", got)
	}
}

func TestGraphvizDrawsTheGraph(t *testing.T) {
	dot := program(t, "dot", "graphviz")
	for _, c := range []struct {
		job          *synthetic.Job
		nodes, edges int
		text         string
	}{
		{synthetic.Ring(5), 5, 5, ">rank 4<"},
		{synthetic.Ring(5000), 1, 1, "4999<"},
		{hostileJob(), 3, 3, "&lt;img src=x"},
	} {
		cmd := exec.Command(dot, "-Tsvg")
		cmd.Stdin = strings.NewReader(render(t, ui.DOT, diagnosed(c.job)))
		out, err := cmd.CombinedOutput()
		if svg := string(out); err != nil || strings.Count(svg, `class="node"`) != c.nodes || strings.Count(svg, `class="edge"`) != c.edges {
			t.Fatalf("want %d nodes and %d edges (%v):\n%s", c.nodes, c.edges, err, out)
		}
		contains(t, string(out), c.text)
	}
}

// browse opens a snapshot's page in Chromium, and returns the document once
// its script has run. It also saves a screenshot, under PDBG_TEST_SHOTS if set.
func browse(t *testing.T, s *snapshot.Snapshot, fragment string) (dom, screenshot string) {
	t.Helper()
	dir := t.TempDir()
	page, screenshot := filepath.Join(dir, "report.html"), filepath.Join(dir, "shot.png")
	if keep := os.Getenv("PDBG_TEST_SHOTS"); keep != "" {
		screenshot = filepath.Join(keep, t.Name()+".png")
	}
	if err := os.WriteFile(page, []byte(render(t, htmlPage, s)), 0o644); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields(`--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --window-size=1100,1500 --dump-dom`)
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program(t, "chromium", "chromium"),
		append(args, "--user-data-dir="+filepath.Join(dir, "profile"), "--screenshot="+screenshot, "file://"+page+fragment)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &stderr)
	}
	return string(out), screenshot
}

func TestPageInChromium(t *testing.T) {
	j := synthetic.Ring(5)
	j.Ranks[3].Queues.Receives, j.Ranks[3].Queues.Note = nil, "torn"
	for rank := range j.Ranks {
		for second := range 30 {
			rss := uint64(200+rank*20+second*rank*rank*2) << 20
			j.Ranks[rank].Memory = append(j.Ranks[rank].Memory, snapshot.MemorySample{Time: time.Unix(int64(second), 0), RSS: rss, Limit: 3 << 29})
		}
	}
	dom, _ := browse(t, diagnosed(j), "#ranks=2-3&peer=3")
	contains(t, dom, "wait on each other in MPI_Ssend", "root cause: 5", "1 of 10 entries match", "<td>2</td><td>sends</td><td>3</td><td>7</td><td>8</td>", "unknown: torn")
	if arrows, curves := strings.Count(dom, `class="arrow cycle"`), strings.Count(dom, "<polyline"); arrows != 5 || curves != 5 {
		t.Errorf("%d arrows on the cycle and %d memory curves, want 5 of each", arrows, curves)
	}
}

func TestLargePageInChromium(t *testing.T) {
	dom, screenshot := browse(t, diagnosed(synthetic.TagTypo(49152)), "")
	contains(t, dom, "root cause: 2", "collective: 49,150", "2 of 2 entries match")
	file, err := os.Open(screenshot)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	blue := 0
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, g, b, _ := picture.At(x, y).RGBA(); r>>8 == 0x3b && g>>8 == 0x7d && b>>8 == 0xdd {
				blue++
			}
		}
	}
	if blue < 49150 {
		t.Errorf("the rank map has %d pixels for 49,150 ranks in a collective", blue)
	}
}

func TestNamesStayTextInChromium(t *testing.T) {
	dom, _ := browse(t, diagnosed(hostileJob()), "")
	contains(t, dom, "<title>pdbg: deadlock", `<td>\x1b[2J\n"'\&lt;/script&gt;&lt;img src=x`)
	if strings.Contains(dom, "<img") {
		t.Error("a name from the job became an element")
	}
}

func htmlPage(w io.Writer, s *snapshot.Snapshot) error { return ui.HTML(w, s) }
