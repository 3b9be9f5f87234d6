package shim

import (
	"strings"
	"testing"
)

func TestStoppingInInit(t *testing.T) {
	for command, want := range map[string]string{
		"mpirun -n 2 a.out":                          "mpirun --runtime-options stop-in-init -n 2 a.out",
		"mpirun --rtos show-progress a.out":          "mpirun --rtos show-progress,stop-in-init a.out",
		"mpirun -n 2 --runtime-options notify a.out": "mpirun -n 2 --runtime-options notify,stop-in-init a.out",
	} {
		if got := strings.Join(stoppingInInit(strings.Fields(command)), " "); got != want {
			t.Errorf("%q became %q", command, got)
		}
	}
}
