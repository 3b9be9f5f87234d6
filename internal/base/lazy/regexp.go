// Package lazy puts off work that most runs of pdbg never need.
package lazy

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Regexp returns a function that gives a compiled expression. To compile all of pdbg's as it starts
// would take a twentieth of a look. A test does, so that a malformed one cannot hide.
func Regexp(expression string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test") {
		compiled()
	}
	return compiled
}
