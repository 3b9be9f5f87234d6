// Package hostlist reads lists of hosts as users and schedulers write them.
package hostlist

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
)

// maxHosts bounds what ranges may expand to.
const maxHosts = 1 << 17

var (
	// item is a name that may hold ranges in brackets, with their commas.
	item = lazy.Regexp(`(?:[^\s,\[]|\[[^\]]*\]?)+`)
	// slots is the count that mpirun takes after a name.
	slots = lazy.Regexp(`^([^:]*):\d+$`)
	// name is what may be given to ssh: no option and no shell syntax.
	name = lazy.Regexp(`^[\pL\d_][\pL\d_.:@%-]*$`)
)

// Valid reports whether host is safe to put on a command line.
func Valid(host string) bool { return name().MatchString(host) }

// Parse reads a list such as "n1,n2:4,gpu[01-03,7]". Each host is given once.
func Parse(list string) (hosts []string, err error) {
	seen := map[string]bool{}
	for _, pattern := range item().FindAllString(list, -1) {
		expanded, err := expand(slots().ReplaceAllString(pattern, "$1"), maxHosts-len(hosts))
		if err != nil {
			return nil, err
		}
		for _, host := range expanded {
			if !Valid(host) {
				return nil, fmt.Errorf("%.80q is not a host name; write a list like n1,n2,gpu[01-08]", host)
			}
			if !seen[host] {
				seen[host], hosts = true, append(hosts, host)
			}
		}
	}
	return hosts, nil
}

func expand(pattern string, room int) ([]string, error) {
	prefix, rest, found := strings.Cut(pattern, "[")
	if !found {
		return []string{pattern}, nil
	}
	ranges, rest, closed := strings.Cut(rest, "]")
	suffixes, err := expand(rest, room)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(span), "-")
		if !isRange {
			last = first
		}
		lo, errLo := strconv.ParseUint(first, 10, 31)
		hi, errHi := strconv.ParseUint(last, 10, 31)
		if !closed || errLo != nil || errHi != nil || hi < lo {
			return nil, fmt.Errorf("%.80q has a bad range; write one like gpu[01-08,12]", pattern)
		}
		if uint64(len(hosts))+(hi-lo+1)*uint64(len(suffixes)) > uint64(max(room, 0)) {
			return nil, fmt.Errorf("%.80q names more than %d hosts", pattern, maxHosts)
		}
		for n := lo; n <= hi; n++ {
			for _, suffix := range suffixes {
				hosts = append(hosts, fmt.Sprintf("%s%0*d%s", prefix, len(first), n, suffix))
			}
		}
	}
	return hosts, nil
}

// ReadFile reads a node file: a host at the start of each line, perhaps with
// its slots after it, and comments after #.
func ReadFile(path string) ([]string, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 64<<20 {
		return nil, fmt.Errorf("%s is too large for a list of hosts", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, line := range strings.FieldsFunc(strings.TrimPrefix(string(data), "\ufeff"), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			names = append(names, words[0])
		}
	}
	hosts, err := Parse(strings.Join(names, ","))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

// Same reports whether two names, short or qualified, are of one host.
func Same(a, b string) bool { return Short(a) == Short(b) }

// Short returns a host's name without its domain. An address stays whole.
func Short(host string) string {
	if first, _, _ := strings.Cut(host, "."); strings.Trim(first, "0123456789") != "" {
		host = first
	}
	return strings.ToLower(host)
}
