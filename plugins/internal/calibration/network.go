package calibration

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pdbg/pdbg/internal/classes"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// Require leaves a rank's coverage partial until a calibration has passed on a
// network, with the files that the rank uses for it.
func Require(t *collect.Tally, network string, files procmem.Scope) {
	if len(files) > 1 { // the executable counts only if the libraries are in it
		files = files[1:]
	}
	var ids []string
	for _, file := range files {
		// Fortran's and C++'s bindings do not touch the queues.
		if name := filepath.Base(file.Path()); !isBinding.MatchString(name) {
			ids = append(ids, file.ID())
		}
	}
	slices.Sort(ids)
	t.Calibration = fmt.Sprintf("%s, builds %.6x", network, sha256.Sum256(fmt.Append(nil, ids)))
	t.AddGap(snapshot.GapUncalibrated, "pdbg has not been tested on this network ("+network+"), so it proves nothing there until "+
		"`pdbg doctor --calibrate -- LAUNCHER…` has passed across two nodes")
}

var isBinding = regexp.MustCompile(`fort|cxx|mpif|usempi`)

func networkFile(calibration string) string {
	return filepath.Join("networks", fmt.Sprintf("%.16x.txt", sha256.Sum256([]byte(calibration))))
}

// ClearCalibratedGaps removes the gap that Require has added from each rank whose network has passed. It is done
// once for the job, since other nodes may not see the user's files.
func ClearCalibratedGaps(job *snapshot.Job) {
	passed := map[string]bool{}
	classes.Update(job, func(c *classes.Class) bool {
		q := &c.Queues
		if !q.HasGap(snapshot.GapUncalibrated) {
			return false
		}
		if _, asked := passed[q.Calibration]; !asked {
			text, _ := load(networkFile(q.Calibration))
			passed[q.Calibration] = string(text) == q.Calibration+"\n"
		}
		return passed[q.Calibration]
	}, func(r *snapshot.Rank) { collect.RemoveGap(&r.Queues, snapshot.GapUncalibrated) })
}

// NetworksBetweenNodes returns the networks that need a calibration, and that carried the
// job's messages from one node to another.
func NetworksBetweenNodes(job *snapshot.Job) (networks []string) {
	for i := range job.Ranks {
		r := &job.Ranks[i]
		network := r.Queues.Calibration
		if network != "" && r.Host != job.Ranks[partnerOf(job, r.Rank)].Host && !slices.Contains(networks, network) {
			networks = append(networks, network)
		}
	}
	return networks
}

// Pass notes, for Save, that a network has passed.
func Pass(network string) { keep(networkFile(network), []byte(network)) }
