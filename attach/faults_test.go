package attach

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/base/ptrace"
	"github.com/pdbg/pdbg/internal/testkit/mpitest"
	"github.com/pdbg/pdbg/snapshot"
)

// startRestless runs looks/restless.c in one of its modes.
func startRestless(t *testing.T, mode string) (*mpitest.Job, *Process) {
	return startProgram(t, compileRestless(t), mode)
}

func compileRestless(t *testing.T, flags ...string) string {
	exe := filepath.Join(t.TempDir(), "restless")
	flags = append([]string{"-g", "-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", exe, mpitest.Source("looks/restless.c")}, flags...)
	if out, err := exec.Command("gcc", flags...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return exe
}

func startProgram(t *testing.T, exe, mode string) (*mpitest.Job, *Process) {
	// The shell keeps the process's stops from the test's wait for its child.
	job := mpitest.Start(t, os.Environ(), "sh", "-c", `"$@"; exit $?`, "sh", exe, mode)
	job.Await("\n", 1)
	pid, _ := strconv.Atoi(strings.TrimSpace(job.Stdout.String()))
	p, err := Open(pid)
	if err != nil {
		t.Fatal(err)
	}
	return job, p
}

func inMain(thread Thread) bool {
	return slices.ContainsFunc(thread.Frames, func(f Frame) bool { return f.Symbol() == "main" })
}

// An exec waits for the threads that a look has seized, and the look for the exec.
func TestExecDuringLooksHangsNeither(t *testing.T) {
	job, p := startRestless(t, "exec")
	looks := make(chan int)
	go func() {
		done := 0
		for p.Alive() {
			if _, err := p.Look(func(*View) {}); err == nil {
				done++
			}
		}
		looks <- done
	}()
	if status := job.Wait(); status != 0 || <-looks == 0 {
		t.Errorf("the process exited with %d, or no look succeeded", status)
	}
}

func TestProcessThatChangesDuringLooks(t *testing.T) {
	job, p := startRestless(t, "churn")
	whole := 0
	job.Until("the process to finish under looks", func() bool {
		for range 20 {
			_, _ = p.Refresh() // it has no mappings in the middle of an exec
			view, err := p.Look(func(*View) {})
			if err != nil && !errors.Is(err, ErrGone) {
				t.Fatal(err)
			} else if err == nil && inMain(view.Threads[0]) {
				whole++
			}
		}
		return job.Ended()
	})
	if _, err := p.Look(func(*View) {}); job.Wait() != 0 || whole == 0 || !errors.Is(err, ErrGone) {
		t.Errorf("exit code %d, %d good looks, and then %v", job.Wait(), whole, err)
	}
}

func TestUninterruptibleSleep(t *testing.T) {
	job, p := startRestless(t, "vfork")
	job.Until("the sleep", func() bool {
		stat, _ := procfs.ReadStat(procfs.Path(p.PID, "stat"))
		return stat.State() == snapshot.StateIO
	})
	view, err := p.Look(func(*View) {})
	if err != nil || view.Threads[0].State != snapshot.StateIO || len(view.Threads[0].Frames) == 0 || Tracer(p.PID) != 0 {
		t.Errorf("%v; %+v; traced by %d", err, view, Tracer(p.PID))
	}
}

func TestRunawayRecursionIsCut(t *testing.T) {
	_, p := startRestless(t, "recurse")
	view, err := p.Look(func(*View) {})
	if err != nil {
		t.Fatal(err)
	}
	if thread := view.Threads[0]; len(thread.Frames) != maxFrames || thread.Err == nil {
		t.Errorf("%d frames and %v", len(thread.Frames), thread.Err)
	}
}

func TestReusedID(t *testing.T) {
	_, p := startRestless(t, "recurse")
	p.started-- // as if the id had been another's when it was opened
	if _, err := p.Look(func(*View) { t.Error("the newcomer was looked at") }); !errors.Is(err, ErrGone) {
		t.Errorf("got %v", err)
	}
}

// A script under one pdbg may install a new build over the one that has just run.
func TestProgramOverwrittenBetweenRuns(t *testing.T) {
	for _, id := range []string{"sha1", "none"} {
		exe, ids := filepath.Join(t.TempDir(), "installed"), map[string]bool{}
		for _, level := range []string{"-O0", "-O2"} {
			built, err := os.ReadFile(compileRestless(t, level, "-Wl,--build-id="+id))
			mpitest.Must(t, errors.Join(err, os.WriteFile(exe, built, 0o755)))
			job, p := startProgram(t, exe, "recurse")
			module := p.Modules()[0]
			if ids[module.ID()] || module.FileSize() != int64(len(built)) {
				t.Errorf("the build with %s is taken for %s, of %d bytes", level, module.ID(), module.FileSize())
			}
			ids[module.ID()] = true
			job.Kill()
			job.Until("the program to exit", func() bool { return !p.Alive() })
		}
	}
}

// tinyCore has one thread, and one page that is its stack.
func tinyCore() []byte {
	var notes, file bytes.Buffer
	write := func(to *bytes.Buffer, values ...any) {
		for _, v := range values {
			_ = binary.Write(to, le, v)
		}
	}
	note := func(kind uint32, desc []byte) {
		write(&notes, [3]uint32{5, uint32(len(desc)), kind}, []byte("CORE\x00\x00\x00\x00"), desc)
	}
	note(1, bytes.Repeat(le.AppendUint64(nil, 0x10040), 14+ptrace.RegisterWords))
	note(3, make([]byte, 136))
	note(0x53494749, append([]byte{11, 0, 0, 0, 0, 0, 0, 0, 250, 255, 255, 255}, make([]byte, 116)...))
	note(6, le.AppendUint64(le.AppendUint64(nil, 31), 0x10080))
	var files bytes.Buffer
	write(&files, [5]uint64{1, 4096, 0x20000, 0x21000, 0}, []byte("/no/such\x00\x00\x00\x00"))
	note(0x46494c45, files.Bytes())
	const at = 64 + 2*56
	header := elf.Header64{Type: uint16(elf.ET_CORE), Machine: uint16(machine), Phoff: 64, Phnum: 2}
	copy(header.Ident[:], elf.ELFMAG)
	write(&file, header, elf.Prog64{Type: uint32(elf.PT_NOTE), Off: at, Filesz: uint64(notes.Len())},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: 6, Off: uint64(at + notes.Len()), Vaddr: 0x10000, Filesz: pageSize, Memsz: pageSize},
		notes.Bytes(), bytes.Repeat([]byte("A=b\x00"), pageSize/4))
	return file.Bytes()
}

func FuzzCore(f *testing.F) {
	if _, err := readCore(bytes.NewReader(tinyCore()), int64(len(tinyCore()))); err != nil {
		f.Fatal(err)
	}
	f.Add(tinyCore())
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := readCore(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		p.Death()
		view, err := p.Look(func(*View) {})
		if err != nil || len(view.Threads[0].Frames) > maxFrames {
			t.Fatalf("%v; %+v", err, view)
		}
	})
}
