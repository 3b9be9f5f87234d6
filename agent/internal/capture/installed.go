package capture

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/internal/commlib"
)

var (
	// libraryFolder matches a library's path up to each folder that could hold installed ones.
	libraryFolder = regexp.MustCompile(`/lib(64)?/`)
	systemFolder  = regexp.MustCompile(`^(/usr)?/(s?bin|lib|lib64|libexec)/`)
)

// installed has the answers of isInstalled, by executable and module.
var installed sync.Map

// isInstalled reports whether a module is a library that the user has not written: it
// lies below the lib folder of an installation, which the executable is no part of.
func (r *Rank) isInstalled(m *attach.Module) bool {
	exe := r.Process.Exe
	if m == nil || m.Path() == exe {
		return false
	}
	key := [2]string{exe, m.Path()}
	if known, ok := installed.Load(key); ok {
		return known.(bool)
	}
	answer := commlib.IsInstalledPath(m.Path()) || inInstallation(r.root(), m.Path(), exe)
	installed.Store(key, answer)
	return answer
}

// root is where pdbg finds the rank's files.
func (r *Rank) root() string {
	if r.live {
		return procfs.Path(r.Process.PID, "root")
	}
	return ""
}

// packages has the answers of packageOf, by executable.
var packages sync.Map

// isOfApplication reports whether a module is an executable that a package manager has
// installed, or another file of that package.
func (r *Rank) isOfApplication(m *attach.Module) bool {
	prefix, known := packages.Load(r.Process.Exe)
	if !known {
		prefix = packageOf(r.root(), r.Process.Exe)
		packages.Store(r.Process.Exe, prefix)
	}
	return m != nil && prefix != "" && strings.HasPrefix(m.Path(), prefix.(string)+"/")
}

// packageOf returns the folder of the system, or of conda, Spack or EasyBuild, that an executable lies in; or "".
func packageOf(root, exe string) string {
	if system := systemFolder.FindString(exe); system != "" {
		return strings.TrimSuffix(system, "/")
	}
	for prefix := filepath.Dir(exe); strings.Count(prefix, "/") > 1; prefix = filepath.Dir(prefix) {
		// A home folder has a .spack too, with its owner's settings.
		for _, record := range []string{"conda-meta", ".spack/spec.json", ".spack/spec.yaml", "easybuild/reprod"} {
			if _, err := os.Stat(root + filepath.Join(prefix, record)); err == nil {
				return prefix
			}
		}
	}
	return ""
}

func inInstallation(root, library, exe string) bool {
	for _, at := range libraryFolder.FindAllStringIndex(library, -1) {
		prefix := library[:at[0]]
		has := func(name string) bool {
			_, err := os.Stat(root + filepath.Join("/", prefix, name))
			return err == nil
		}
		switch {
		case prefix == "", has("conda-meta"): // these hold many packages, perhaps the program too
			return true
		case !strings.HasPrefix(exe, prefix+"/") && (has("include") || has(".spack") || has("easybuild") || strings.HasPrefix(prefix, "/opt/")):
			return true
		}
	}
	return false
}
