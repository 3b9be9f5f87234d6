package console

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/snapshot"
)

// Lends reports whether a command hands the terminal to another debugger.
func Lends(line string) bool {
	cmd, _, err := parse(line)
	return err == nil && cmd.names[0] == "gdb"
}

// lend runs another debugger on one rank, and takes the rank back when that ends.
func (c *Console) lend(ctx context.Context, argument string, result *Result) error {
	words := strings.Fields(argument)
	rank, err := strconv.Atoi(words[0])
	if err != nil || rank < 0 || rank >= c.sizes[c.job] {
		return fmt.Errorf("give a rank from 0 to %d, as in: gdb 1, or gdb 1 cuda-gdb", c.sizes[c.job]-1)
	}
	if c.RunInTerminal == nil {
		return errors.New("another debugger needs a terminal and a live job; use `pdbg attach` or `pdbg exec`")
	}
	s, err := c.backend.Diagnose(ctx, true)
	if err != nil {
		return err
	}
	job := s.Job(c.job)
	if job == nil || rank >= job.Len() {
		return errors.New("the job has ended")
	}
	command := words[1:]
	if len(command) == 0 {
		command = []string{"gdb", "-q"}
	}
	command = append(command, "-p", strconv.Itoa(job.At(rank).PID))
	here, _ := os.Hostname()
	if host := job.At(rank).Host; host != "" && strings.Split(host, ".")[0] != strings.Split(here, ".")[0] {
		command = append([]string{"ssh", "-t", "--", host}, command...)
	}
	defer func(focus snapshot.RankSet) { c.focus = focus }(c.focus)
	c.focus = snapshot.NewRankSet(rank)
	if err := c.ask(ctx, control.Request{Op: control.Lend}, result); err != nil {
		return err
	}
	if err = c.RunInTerminal(command); err != nil {
		err = fmt.Errorf("%s: %w", command[0], err)
	}
	err = errors.Join(err, c.ask(context.WithoutCancel(ctx), control.Request{Op: control.Halt}, result))
	result.list(place)
	return err
}
