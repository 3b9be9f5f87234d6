package installed

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

const stripped = "installed/stripped.c"

// strippedProgram returns the program without its symbols, and the build that it was made from.
func strippedProgram(t *testing.T, c mpitest.Config) (program, whole string) {
	mpitest.NeedPrograms(t, "strip", "addr2line")
	whole = c.Compile(t, stripped, "-Wl,--build-id")
	program = copyOf(t, whole, "app")
	mpitest.Must(t, exec.Command("strip", program).Run())
	return program, whole
}

func lineOf(t *testing.T, marker string) string {
	return fmt.Sprint("stripped.c:", mpitest.Line(t, stripped, marker))
}

// report renders a snapshot as JSON, with a cache of its own and no debuginfod but those in servers.
func report(t *testing.T, cache, servers string, args ...string) mpitest.Result {
	cmd := exec.Command(mpitest.Binary(t), append([]string{"report", "--format", "json"}, args...)...)
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS="+servers, "DEBUGINFOD_CACHE_PATH="+cache, "DEBUGINFOD_TIMEOUT=1")
	return mpitest.Run(t, cmd)
}

func TestACrashInAStrippedProgram(t *testing.T) {
	c := openMPI(t)
	program, whole := strippedProgram(t, c)
	for _, handler := range mpitest.Sample(t, 2, []string{"plain", "raise", "abort"}) {
		t.Run(handler, func(t *testing.T) {
			s, file := outcome(t, startRun(t, c.Env(), nil, c.Command(2, program, handler)))
			kind := snapshot.Crash
			if handler == "abort" {
				kind = snapshot.Abort
			}
			text := textOf(t, s.Findings, kind)
			addresses := regexp.MustCompile(`(?m)^at app\+(0x\w+)$`).FindAllStringSubmatch(text, -1)
			if len(addresses) != 2 {
				t.Fatalf("want the two frames of the fault in:\n%s", text)
			}
			wantIn(t, text, "Rank 1 crashed with SIGSEGV", " in app+"+addresses[0][1], "its build-id is ")
			wantNotIn(t, text, "at raise", "__libc_start")
			lines, err := exec.Command("addr2line", "-e", whole, addresses[0][1], addresses[1][1]).Output()
			mpitest.Must(t, err)
			wantIn(t, string(lines), lineOf(t, "FAULT"), lineOf(t, "CALL"))

			named := report(t, t.TempDir(), "", "--symbols", filepath.Dir(whole), file).Snapshot(t)
			wantIn(t, textOf(t, named.Findings, kind), "at "+lineOf(t, "FAULT"), "at store  "+lineOf(t, "FAULT"), "at relax  "+lineOf(t, "INLINED"))
		})
	}
}

func TestNamingAHangLater(t *testing.T) {
	c := openMPI(t)
	program, whole := strippedProgram(t, c)
	job := c.Start(t, 2, program, "hang")
	job.Await("ready", 2)
	file := filepath.Join(t.TempDir(), "hang.json")
	if r := mpitest.Pdbg(t, "dump", "-o", file, job.PID()); r.Code != 120 {
		t.Fatalf("exit code %d\n%s", r.Code, r.Stdout)
	}
	job.Kill()
	wantNamed := func(r mpitest.Result, named bool, complaints ...string) {
		t.Helper()
		s := r.Snapshot(t)
		e := s.Findings[0].Evidence[0]
		if s.Verdict != snapshot.Deadlock || named != (fmt.Sprint(e.File, ":", e.Line, e.Function) == lineOf(t, "WAIT")+"exchange") || named == strings.HasPrefix(e.Function, "app+0x") {
			t.Errorf("%s at %+v; named should be %v", s.Verdict, e, named)
		}
		if wantIn(t, r.Stderr, complaints...); len(complaints) == 0 && r.Stderr != "" {
			t.Error(r.Stderr)
		}
	}
	wantNamed(report(t, t.TempDir(), "", file), false)
	wantNamed(report(t, t.TempDir(), "", "--symbols", filepath.Dir(program), "--symbols", whole, file), true)
	another := c.Compile(t, stripped, "-O0", "-Wl,--build-id")
	wantNamed(report(t, t.TempDir(), "", "--symbols", another, file), false, "has none of the builds")
	if r := report(t, t.TempDir(), "", "--symbols", whole+"-not", file); r.Code != 2 {
		t.Errorf("exit code %d for a path that is not there", r.Code)
	}

	// These servers are STAND-INS for debuginfod, which cannot be made to fail, nor to listen on loopback alone.
	var asked atomic.Int32
	serve := func(handle http.HandlerFunc) string {
		server := httptest.NewServer(handle)
		t.Cleanup(server.Close)
		return server.URL
	}
	ignorant := serve(func(w http.ResponseWriter, r *http.Request) { asked.Add(1); http.NotFound(w, r) })
	wrong := serve(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, another) })
	silent := serve(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	cache := t.TempDir()
	r := report(t, cache, strings.Join([]string{ignorant, strings.Replace(wrong, "//", "//me:swordfish@", 1), silent}, " "), file)
	wantNamed(r, false, "is not the build", "sent nothing for 1s")
	wantNotIn(t, r.Stderr, "swordfish")
	if kept, _ := filepath.Glob(cache + "/*/*"); len(kept) > 0 || asked.Load() == 0 {
		t.Errorf("after %d requests the cache holds %v", asked.Load(), kept)
	}

	build, err := attach.OpenSymbols(whole)
	mpitest.Must(t, err)
	defer build.Close()
	good := serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/buildid/"+build.BuildID()+"/debuginfo" {
			http.ServeFile(w, r, whole)
		} else {
			http.NotFound(w, r)
		}
	})
	wantNamed(report(t, cache, ignorant+" "+good+"/", file), true)
	wantNamed(report(t, cache, "", file), true)
}
