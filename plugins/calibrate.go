package plugins

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pdbg/pdbg/internal/base/usercache"
	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/snapshot"
)

// Calibration learns the layout of an MPI library that pdbg does not know, and tests
// pdbg on a network that it has not met.
type Calibration struct {
	// Launcher is the command that starts an even number of ranks, up to the
	// program's name. Layouts are learnt from those on this machine. A network is
	// tested if the first half of them are on another node than the second.
	Launcher []string
	// MPICC is as in Tracing.
	MPICC string
	// Look reads, in this process, the job that a launcher has started.
	Look func(ctx context.Context, launcher int) (*snapshot.Job, error)
	// Passed, if set, is told of each check that passes.
	Passed func(check string)
}

// Run learns from one small job, checks the result on another with other
// values, and saves it in the user's cache. It returns the files that it wrote:
// none if the engine's layout shows in its shape. No other job may have been
// read in this process.
func (c Calibration) Run(ctx context.Context) (files []string, err error) {
	dir, err := sharedFolder()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	known := filepath.Join(dir, "known")
	if err := os.WriteFile(known+".c", calibration.Program, 0o600); err != nil {
		return nil, err
	}
	mpicc := cmp.Or(c.MPICC, compilersFor(program{}, c.Launcher)[0])
	if out, err := exec.CommandContext(ctx, mpicc, known+".c", "-o", known).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s could not build the calibration job (%w); name a working one with --mpicc\n%s", mpicc, err, out)
	}
	var networks []string
	for round := range calibration.BusyRound {
		err := c.round(ctx, known, round, func(job *snapshot.Job, _ int) error {
			networks = calibration.NetworksBetweenNodes(job)
			return calibration.Check(job, round)
		})
		if err != nil {
			return nil, err
		}
		c.passed(fmt.Sprintf("job %d: the sends, receives and unexpected messages were read exactly", round+1))
	}
	if len(networks) > 0 {
		if err := c.testNetworks(ctx, known, networks); err != nil {
			return nil, err
		}
	}
	return calibration.Save()
}

// testNetworks checks the other thing that a proof rests on: that traffic shows as progress.
func (c Calibration) testNetworks(ctx context.Context, program string, networks []string) error {
	err := c.round(ctx, program, calibration.BusyRound, func(before *snapshot.Job, launcher int) error {
		after, err := c.Look(ctx, launcher)
		if err != nil {
			return err
		}
		return calibration.CheckBusy(before, after)
	})
	if err != nil {
		return err
	}
	c.passed(fmt.Sprintf("job %d: every busy rank showed progress", calibration.BusyRound+1))
	for _, network := range networks {
		calibration.Pass(network)
		c.passed("the network has passed: " + network)
	}
	return nil
}

func (c Calibration) passed(check string) {
	if c.Passed != nil {
		c.Passed(check)
	}
}

// sharedFolder makes a folder that other nodes are likely to see: in the user's
// cache, or else in the working directory.
func sharedFolder() (string, error) {
	const name = "pdbg-calibration"
	path, err := usercache.Place(name)
	if err != nil || usercache.Temporary(path) {
		if path, err = filepath.Abs(name); err != nil {
			return "", err
		}
	}
	// The job's program is run from there.
	for _, parent := range []string{filepath.Dir(path), os.TempDir()} {
		var dir string
		if parent, err = filepath.Abs(parent); err == nil {
			err = usercache.CheckPath(parent)
		}
		if err == nil {
			dir, err = os.MkdirTemp(parent, name)
		}
		if err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that only you can write to", err)
}

// round starts the job, and gives check a look at it once it is ready.
func (c Calibration) round(ctx context.Context, program string, round int, check func(job *snapshot.Job, launcher int) error) error {
	const timeout, grace = 2 * time.Minute, 10 * time.Second
	ctx, end := context.WithTimeout(ctx, timeout)
	defer end()
	cmd := exec.CommandContext(ctx, c.Launcher[0], slices.Concat(c.Launcher[1:], []string{program, strconv.Itoa(round)})...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, grace
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the calibration job: %w", err)
	}
	defer func() {
		end()
		_ = cmd.Wait() // it was told to end
	}()
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); said = append(said, lines.Text()) {
		if strings.Contains(lines.Text(), calibration.Ready) {
			job, err := c.Look(ctx, cmd.Process.Pid)
			if err != nil {
				return err
			}
			return check(job, cmd.Process.Pid)
		}
	}
	return errors.New("the calibration job did not get going; check the launcher's command:\n" + strings.Join(said, "\n"))
}
