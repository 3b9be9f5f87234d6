// Package layout finds where the fields of a library's structures lie.
//
// A plug-in declares the fields that it reads as a Go struct of offsets, each
// tagged with its C name, and lists the sources that can fill it in. The first
// result that passes the plug-in's invariants is kept for every process that
// runs the same file.
package layout

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// Origin is where a layout came from, as snapshot.Queues.Layout gives it.
type Origin string

// The origins.
const (
	DWARF       Origin = "dwarf"
	Shape       Origin = "shape"
	Table       Origin = "table"
	Calibration Origin = "calibration"
)

// PreferVariable names the environment variable that moves one origin to the
// front of every list of sources.
const PreferVariable = "PDBG_LAYOUT"

// Source is one way to learn a layout.
type Source[L any] struct {
	Origin Origin
	// Learn fills in the layout or calls procmem.Fail.
	Learn func(*L)
	// Urgent moves the source to the front.
	Urgent bool
}

// Learnt is a layout that has passed its invariants. It is shared: do not
// change it.
type Learnt[L any] struct {
	Layout L
	Origin Origin
}

// Cache holds the layouts of one kind, by file. Its zero value is ready for
// concurrent use.
type Cache[L any] struct {
	mu     sync.Mutex
	learnt map[string]*Learnt[L]
}

// Learn returns the layout of the structures in m: the one already learnt, or
// the first that a source gives and check does not abandon. If there is none it
// abandons the walk with the reason of each source. Failures are not kept,
// since they may be the fault of one process or one moment.
func (c *Cache[L]) Learn(m msgq.Module, check func(*L), sources ...Source[L]) *Learnt[L] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.learnt[m.ID()]; known != nil {
		return known
	}
	preferred := Origin(os.Getenv(PreferVariable))
	if i := slices.IndexFunc(sources, func(s Source[L]) bool { return s.Urgent || s.Origin == preferred }); i > 0 {
		sources = slices.Concat(sources[i:i+1], sources[:i], sources[i+1:])
	}
	var reasons []string
	for _, source := range sources {
		result := &Learnt[L]{Origin: source.Origin}
		err := procmem.Try(func() {
			source.Learn(&result.Layout)
			check(&result.Layout)
		})
		if err == nil {
			if c.learnt == nil {
				c.learnt = map[string]*Learnt[L]{}
			}
			c.learnt[m.ID()] = result
			return result
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", source.Origin, err))
	}
	procmem.Fail("%w of %s (%s)", ErrUnknown, m.Path(), strings.Join(reasons, "; "))
	return nil
}

// ErrUnknown is in the error of a walk for which no source had a layout.
var ErrUnknown = errors.New("no layout fits the structures")
