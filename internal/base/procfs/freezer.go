package procfs

import (
	"path/filepath"
	"strings"
)

// Frozen reports whether the cgroup freezer holds a process, as after `docker pause`.
func Frozen(pid int) bool {
	// This works whichever cgroups can be seen from here, if the kernel names its functions.
	function, _ := Read(Path(pid, "wchan"), 64)
	if name := string(function); strings.Contains(name, "freezer") || strings.Contains(name, "refrigerator") {
		return true
	}
	for line := range strings.Lines(string(ReadFields(Path(pid, "cgroup")))) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(parts) < 3:
		case parts[1] == "":
			for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
				if ReadFields(filepath.Join(mount, parts[2], "cgroup.events")).Number("frozen") == 1 {
					return true
				}
			}
		case strings.Contains(parts[1], "freezer"):
			state, _ := Read(filepath.Join("/sys/fs/cgroup", parts[1], parts[2], "freezer.state"), 16)
			if strings.HasPrefix(string(state), "FR") { // FREEZING or FROZEN
				return true
			}
		}
	}
	return false
}
