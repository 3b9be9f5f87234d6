package calibration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/remote"
)

// unsaved has the layouts learnt so far, by the file that each belongs in.
var unsaved struct {
	sync.Mutex
	files map[string][]byte
}

// Source returns the source of a layout of the structures in m. In a rank of
// the calibration job it calls learn with the address of the job's buffer; in
// any other it loads what was saved.
func Source[L any](p *msgq.Process, m msgq.Module, learn func(l *L, buffer uint64)) layout.Source[L] {
	buffer := remote.Named(p).Optional("pdbg_calibration")
	return layout.Source[L]{Origin: layout.Calibration, Urgent: buffer != 0, Learn: func(l *L) {
		cache, err := os.UserCacheDir()
		if err != nil {
			remote.Fail("%w", err)
		}
		// The name changes with the fields that pdbg wants.
		var zero L
		file := filepath.Join(cache, "pdbg", "layouts", fmt.Sprintf("%.16x.json", sha256.Sum256(fmt.Appendf(nil, "%s %#v", m.ID(), zero))))
		if buffer == 0 {
			if text, err := os.ReadFile(file); err != nil || json.Unmarshal(text, l) != nil {
				remote.Fail("run `pdbg doctor --calibrate -- mpirun -n 2`")
			}
			return
		}
		learn(l, buffer)
		text, err := json.MarshalIndent(l, "", "\t")
		if err != nil {
			remote.Fail("%w", err)
		}
		unsaved.Lock()
		defer unsaved.Unlock()
		if unsaved.files == nil {
			unsaved.files = map[string][]byte{}
		}
		unsaved.files[file] = append(text, '\n')
	}}
}

// Save keeps the layouts that have been learnt, and returns their files.
func Save() ([]string, error) {
	unsaved.Lock()
	defer unsaved.Unlock()
	for file, text := range unsaved.files {
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(file, text, 0o600); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(unsaved.files)), nil
}
