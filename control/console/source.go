package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/control"
)

// list shows the source around a line of the selected frame's file.
func (c *Console) list(ctx context.Context, argument string, result *Result) error {
	const around, longest = 5, 64 << 20
	err := c.ask(ctx, control.Request{Op: control.Up}, result)
	at := result.Place()
	if at.File == "" {
		return cmp.Or(err, errors.New("the selected frame has no source; `halt` the ranks, and select one of the program's frames"))
	}
	name := at.File
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		name = path.Base(name)
	}
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("%s is not there, nor in the current folder", at.File)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, longest))
	middle, _ := strconv.Atoi(argument)
	middle = cmp.Or(middle, at.Line)
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	for n := max(1, middle-around); n <= min(len(lines), middle+around); n++ {
		result.printf("%s %4d  %s", mark(n == at.Line), n, strings.ReplaceAll(lines[n-1], "\t", "    "))
	}
	if len(result.Lines) == 0 {
		return fmt.Errorf("%s has %d lines", path.Base(name), len(lines))
	}
	return err
}
