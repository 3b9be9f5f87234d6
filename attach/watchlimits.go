package attach

import (
	"errors"
	"strings"
	"time"
)

// This file decides when a watch would break its process or slow it down, and so must
// not begin or must end.

const (
	// A watch ends when the process stops maxStops times within stopWindow. A stop
	// takes some 50 µs on an idle node, but milliseconds if pdbg has to wait for
	// a processor, so even a low rate can mean a large cost.
	maxStops   = 1000
	stopWindow = 2 * time.Second
	// The process is then left alone for restFactor times as long as those stops
	// took, and at least for minRest.
	restFactor = 10
	minRest    = 3 * time.Second
)

// The reasons for which a watch declines a process, or ends early.
var (
	errLeakCheck = errors.New("LeakSanitizer's check fails in a traced process")
	errManyStops = errors.New("tracing would slow it down, as it takes very many signals or starts very many threads")
)

// checksLeaks reports whether the process has LeakSanitizer, which
// AddressSanitizer includes. That traces the process's threads at exit.
func (p *Process) checksLeaks() bool {
	for _, name := range []string{"LSAN_OPTIONS", "ASAN_OPTIONS"} {
		options := p.Getenv(name)
		last := strings.LastIndex(options, "detect_leaks=")
		if last < 0 {
			continue
		}
		value := options[last+len("detect_leaks="):]
		if strings.HasPrefix(value, "0") || strings.HasPrefix(value, "false") || strings.HasPrefix(value, "no") {
			return false
		}
		break // LSAN_OPTIONS overrides ASAN_OPTIONS
	}
	// The run-time is a library with GCC, and part of the executable with Clang.
	for i, m := range p.Modules() {
		if i > 0 && !strings.Contains(m.Name(), "san") {
			continue
		}
		// A stripped executable may export only the allocator's entry point.
		for _, symbol := range []string{"__lsan_do_leak_check", "__asan_init"} {
			if _, _, found := m.Symbol(symbol); found {
				return true
			}
		}
	}
	return false
}

// stopCount counts a process's stops. It passes from each watch of the process to the next.
type stopCount struct {
	windowStart time.Time
	stops       int
	restUntil   time.Time
}

// add returns errManyStops if this stop is one too many.
func (c *stopCount) add(now time.Time) error {
	if now.Sub(c.windowStart) > stopWindow {
		c.windowStart, c.stops = now, 0
	}
	c.stops++
	if c.stops < maxStops {
		return nil
	}
	c.restUntil = now.Add(max(minRest, restFactor*now.Sub(c.windowStart)))
	c.stops = 0
	return errManyStops
}
