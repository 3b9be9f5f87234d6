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

	"github.com/pdbg/pdbg/internal/base/usercache"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/layout"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
)

// unsaved has the layouts learnt so far, by their names in the cache.
var unsaved struct {
	sync.Mutex
	files map[string][]byte
}

// Source returns the source of a layout of the structures in m. In a rank of
// the calibration job it calls learn with the address of the job's buffer; in
// any other it loads what was saved.
func Source[L any](p *msgq.Process, m msgq.Module, learn func(l *L, buffer uint64)) layout.Source[L] {
	buffer := procmem.Named(p).Optional("pdbg_calibration")
	return layout.Source[L]{Origin: layout.Calibration, Urgent: buffer != 0, Learn: func(l *L) {
		// The name changes with the fields that pdbg wants.
		var zero L
		name := filepath.Join("layouts", fmt.Sprintf("%.16x.json", sha256.Sum256(fmt.Appendf(nil, "%s %#v", m.ID(), zero))))
		if buffer == 0 {
			file, found := usercache.Find(name)
			if text, err := os.ReadFile(file); !found || err != nil || json.Unmarshal(text, l) != nil {
				procmem.Fail("run `pdbg doctor --calibrate -- mpirun -n 2`")
			}
			return
		}
		learn(l, buffer)
		text, err := json.MarshalIndent(l, "", "\t")
		if err != nil {
			procmem.Fail("%w", err)
		}
		unsaved.Lock()
		defer unsaved.Unlock()
		if unsaved.files == nil {
			unsaved.files = map[string][]byte{}
		}
		unsaved.files[name] = append(text, '\n')
	}}
}

// Save keeps the layouts that have been learnt, and returns their files.
func Save() (files []string, err error) {
	unsaved.Lock()
	defer unsaved.Unlock()
	for _, name := range slices.Sorted(maps.Keys(unsaved.files)) {
		file, err := usercache.Place(name)
		if err == nil {
			err = os.WriteFile(file, unsaved.files[name], 0o600)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}
