package capture

import (
	"regexp"
	"strings"
)

var (
	// allowed matches the variables that tune MPI and its networks. Snapshots
	// get attached to public bug reports, so no other variable is saved.
	allowed = regexp.MustCompile(`^(OMPI_MCA_(pml|btl|bml|mtl|osc|coll|io|fs|fcoll|smsc|accelerator|mpi|opal)(_\w+)?|(UCX|UCC|HCOLL|FI|MPIR_CVAR|MPICH|I_MPI|MV2|PSM[23]|SLINGSHOT)_\w+|OMP_(NUM_THREADS|WAIT_POLICY))$`)
	// withheld matches those among them that may hold a secret, an address or
	// a path, or that differ between ranks by design.
	withheld = regexp.MustCompile(`(?i)key|token|secret|passw|auth|cred|_uri|uuid|_dir|path|file|_root$|_cc$|_cxx$|_fc$|I_MPI_(PIN|INFO|HYDRA)_|INTERFACE_HOSTNAME`)
)

// settings picks the variables to save from an environment.
func settings(environ []string) (env map[string]string) {
	const longest = 512
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.ContainsAny(name[:min(len(name), 1)], "OUHFMIPS") || !allowed.MatchString(name) || withheld.MatchString(name) {
			continue
		}
		if env == nil {
			env = map[string]string{}
		}
		env[name] = value[:min(len(value), longest)]
	}
	return env
}
