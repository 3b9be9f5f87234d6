package capture

import (
	"regexp"
	"strings"

	"github.com/pdbg/pdbg/internal/base/secrets"
	"github.com/pdbg/pdbg/internal/commlib"
)

// withheld matches the settings that may hold an address or a path.
var withheld = regexp.MustCompile(`(?i)_uri|uuid|_dir|path|file|_root$|_cc$|_cxx$|_fc$`)

// settings picks the variables to save from an environment. Snapshots get
// attached to public bug reports, so those are only the libraries' settings.
func settings(environ []string) (env map[string]string) {
	const longest = 512
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !commlib.IsSetting(name) || secrets.SuggestedBy(name) || withheld.MatchString(name) {
			continue
		}
		if env == nil {
			env = map[string]string{}
		}
		value = secrets.Hide(value)
		env[name] = value[:min(len(value), longest)]
	}
	return env
}
