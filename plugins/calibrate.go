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

	"github.com/pdbg/pdbg/plugins/internal/calibration"
	"github.com/pdbg/pdbg/snapshot"
)

// Calibration learns the layout of an MPI library that pdbg does not know.
type Calibration struct {
	// Launcher is the command that starts an even number of ranks on this
	// machine, up to the program's name.
	Launcher []string
	// MPICC is as in Tracing.
	MPICC string
	// Look reads, in this process, the job that a launcher has started.
	Look func(ctx context.Context, launcher int) (*snapshot.Job, error)
}

// Run learns from one small job, checks the result on another with other
// values, and saves it in the user's cache. It returns the files that it wrote:
// none if the engine's layout shows in its shape. No other job may have been
// read in this process.
func (c Calibration) Run(ctx context.Context) (files []string, err error) {
	dir, err := os.MkdirTemp("", "pdbg-calibration")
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
	for round := range 2 {
		if err := c.round(ctx, known, round); err != nil {
			return nil, err
		}
	}
	return calibration.Save()
}

func (c Calibration) round(ctx context.Context, program string, round int) error {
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
			return calibration.Check(job, round)
		}
	}
	return errors.New("the calibration job did not get going; check the launcher's command:\n" + strings.Join(said, "\n"))
}
