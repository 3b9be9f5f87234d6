package capture

import (
	"strings"
	"testing"

	"github.com/pdbg/pdbg/snapshot"
)

func TestTheLastExceptionOfATracebackIsTaken(t *testing.T) {
	const cause = `  File "/home/a/train.py", line 7, in step
    table[key]
KeyError: 'x'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/home/a/train.py", line 9, in step
    check()
`
	const effect = `  File "/env/lib/python3.12/site-packages/pkg/check.py", line 30, in check
    raise Bad
pkg.Bad: first line
second: line
`
	parse := func(text string) *snapshot.Exception {
		e, _ := parseTraceback([]byte("> "+strings.ReplaceAll(text, "\n", "\n> ")+"\x00rest"), "> ")
		return e
	}
	if e := parse(cause + effect); e == nil || *e != (snapshot.Exception{Text: "pkg.Bad: first line", File: "train.py", Line: 9}) {
		t.Errorf("got %+v", e)
	}
	if e := parse(cause); e != nil {
		t.Errorf("a text that is cut short gives %+v", e)
	}
}
