// Package pmixtool connects to a launcher as a PMIx tool.
//
// It loads the launcher's own libpmix, in a child process with a deadline, so
// that a crash or a hang in that library costs one answer and no more. A
// program that uses this package must call ServeIfChild first thing in main.
package pmixtool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pdbg/pdbg/internal/procfs"
)

// childArg is the first argument of the child process.
const childArg = "__pmix-tool"

// Job is a namespace and its process table.
type Job struct {
	Namespace string
	Procs     []Proc
}

// Proc is an entry of a process table, as the launcher gave it.
type Proc struct {
	Rank int
	Host string
	PID  int
	Exe  string
	// Ended is set when the launcher knows that the process is gone.
	Ended bool
}

// Server is a launcher that runs a PMIx server.
type Server struct {
	PID int
	// TmpDir holds its rendezvous files: a rank's PMIX_SERVER_TMPDIR. If it
	// is empty, the launcher's own temporary folder is searched.
	TmpDir string
}

// request is what the child is to do.
type request struct {
	Server
	Library    string
	Namespaces []string
	// Spawn, if set, is a command to run on each node with Env added.
	Spawn, Env []string
	// Release, if set, is a namespace that is held in PMIx_Init.
	Release string
}

// reply is the child's answer.
type reply struct {
	Jobs  []Job
	Error string
}

// Tables returns the process tables of the namespaces, or of all that the
// server knows if none is named. Tools, past ones too, are among those.
func (s Server) Tables(ctx context.Context, namespaces ...string) ([]Job, error) {
	answer, err := s.ask(ctx, request{Namespaces: namespaces})
	return answer.Jobs, err
}

// SpawnDaemons runs a command once on each of the launcher's nodes, beside the
// ranks, with env added to its environment.
func (s Server) SpawnDaemons(ctx context.Context, argv, env []string) error {
	_, err := s.ask(ctx, request{Spawn: argv, Env: env})
	return err
}

// Release lets a job go on that was launched to stop in PMIx_Init.
func (s Server) Release(ctx context.Context, namespace string) error {
	_, err := s.ask(ctx, request{Release: namespace})
	return err
}

// library returns the path by which the server's libpmix can be loaded.
func (s Server) library() (string, error) {
	maps, err := procfs.ReadMaps(s.PID)
	if err != nil {
		return "", err
	}
	for _, m := range maps {
		if !strings.HasPrefix(filepath.Base(m.Path), "libpmix.so") {
			continue
		}
		// The plain path lets the library find the ones that it needs.
		inside := procfs.Path(s.PID, "root") + m.Path
		ours, errOurs := os.Stat(m.Path)
		theirs, errTheirs := os.Stat(inside)
		if errOurs == nil && errTheirs == nil && os.SameFile(ours, theirs) {
			return m.Path, nil
		}
		return inside, nil
	}
	return "", errors.New("the launcher has not loaded libpmix")
}

// command returns the child that serves req.
func (s Server) command(ctx context.Context, req request) (*exec.Cmd, error) {
	var err error
	if req.Library, err = s.library(); err != nil {
		return nil, err
	}
	req.Server = s
	encoded, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	uid, gid, err := procfs.Owner(s.PID)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", childArg)
	cmd.Stdin, cmd.Dir, cmd.WaitDelay = bytes.NewReader(encoded), "/", time.Second
	// The library is the job owner's choice, so it runs with their rights.
	if uid != os.Geteuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
	// Our own environment may be that of a rank, which would make us a client.
	env, _ := procfs.ReadEnviron(s.PID)
	cmd.Env = []string{"PMIX_MCA_gds=hash"} // the others leave files behind
	for _, name := range []string{"TMPDIR", "TMP", "TEMP", "HOME", "LD_LIBRARY_PATH", "PMIX_PREFIX", "PMIX_INSTALL_PREFIX"} {
		if value := env.Get(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd, nil
}

func (s Server) ask(ctx context.Context, req request) (answer reply, err error) {
	cmd, err := s.command(ctx, req)
	if err != nil {
		return answer, err
	}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return answer, err
	}
	if json.NewDecoder(out).Decode(&answer) == nil {
		go func() { _ = cmd.Wait() }() // its goodbye to the server need not hold us up
		if answer.Error != "" {
			return answer, errors.New(answer.Error)
		}
		return answer, nil
	}
	err = cmd.Wait()
	if ctx.Err() != nil {
		return answer, errors.New("the launcher did not answer in time")
	}
	first, _, _ := strings.Cut(complaints.String(), "\n")
	return answer, errors.Join(fmt.Errorf("libpmix failed: %.200s", first), err)
}

// ServeIfChild does the child's work and exits, if this process is the child.
func ServeIfChild() {
	if len(os.Args) != 2 || os.Args[1] != childArg {
		return
	}
	// The library may print, so the answer gets a descriptor of its own.
	fd, err := syscall.Dup(1)
	if err != nil || syscall.Dup3(2, 1, 0) != nil {
		os.Exit(1)
	}
	out := json.NewEncoder(os.NewFile(uintptr(fd), "answer"))
	if err := serve(func(r reply) { _ = out.Encode(r) }); err != nil {
		_ = out.Encode(reply{Error: err.Error()}) // with the parent gone, nobody is left to tell
	}
	os.Exit(0)
}

func serve(answer func(reply)) error {
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		return err
	}
	t, err := connect(req.Library, req.Server)
	if err != nil {
		return err
	}
	defer t.finalize()
	var jobs []Job
	switch {
	case req.Spawn != nil:
		err = t.spawnDaemons(req.Spawn, req.Env)
	case req.Release != "":
		err = t.release(req.Release)
	default:
		jobs, err = t.tables(req.Namespaces)
	}
	if err == nil {
		answer(reply{Jobs: jobs})
	}
	return err
}
