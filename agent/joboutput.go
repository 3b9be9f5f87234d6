package agent

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/agent/internal/output"
	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// forwardTime is how long a launcher has to pass on what a rank wrote before it failed.
const forwardTime = 250 * time.Millisecond

// jobOutput is the files to which a launcher writes its ranks' output, as in a batch job.
type jobOutput struct {
	mu     sync.Mutex
	opened bool
	files  []outputFile
	// reported is set while a report of pdbg's may be the last thing in them.
	reported bool
	quoted   map[string][]string
}

// outputFile is held with no right to read or write, so that it outlasts the launcher.
type outputFile struct {
	*os.File
	// from is where the job's new output starts.
	from int64
}

// follow finds the files at its first call. Later calls pass over what pdbg has added to them.
func (o *jobOutput) follow(launcher int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.opened && launcher != 0 {
		o.opened, o.quoted = true, map[string][]string{}
		for _, stream := range slices.CompactFunc([]procfs.OpenFile{procfs.FileOf(launcher, 1), procfs.FileOf(launcher, 2)},
			func(a, b procfs.OpenFile) bool { return a.Link == b.Link }) {
			if st, ok := procfs.StatCached(stream.Path); !ok || st.Mode&unix.S_IFMT != unix.S_IFREG {
				continue
			}
			if file, err := os.OpenFile(stream.Path, unix.O_PATH, 0); err == nil {
				o.files = append(o.files, outputFile{File: file})
			}
		}
	}
	for i := 0; o.reported && i < len(o.files); i++ {
		if info, err := o.files[i].Stat(); err == nil {
			o.files[i].from = info.Size()
		}
	}
	o.reported = false
}

// passOver has the next call of follow leave out all that the files hold by then.
func (o *jobOutput) passOver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reported = true
}

// quote adds the last lines to the failures at which a program says why it gives up.
func (o *jobOutput) quote(snap *snapshot.Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, job := range snap.Jobs {
		if f := job.Failure; len(o.files) == 0 || f == nil || (f.Kind != snapshot.Abort && f.Signal != "SIGABRT") {
			continue
		}
		if _, known := o.quoted[job.ID]; !known {
			time.Sleep(forwardTime)
			var texts [][]byte
			for _, file := range o.files {
				texts = append(texts, output.Tail(procfs.FileOf(os.Getpid(), int(file.Fd())).Path, file.from))
			}
			o.quoted[job.ID], o.reported = output.LastLines(texts...), true
		}
		if lines := o.quoted[job.ID]; len(lines) > 0 {
			failure := *job.Failure
			failure.Locals = new(*cmp.Or(failure.Locals, &snapshot.Locals{Frames: []snapshot.FrameVariables{}}))
			failure.Locals.JobOutput, snap.Jobs[i].Failure = lines, &failure
		}
	}
}

func (o *jobOutput) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, file := range o.files {
		file.Close()
	}
	o.files = nil
}

// launcher returns the process whose streams take the jobs' output, or 0.
func (s *Session) launcher() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.following == 0 && len(s.scope.jobs) == 1 {
		return s.scope.jobs[0].Launcher
	}
	return s.following
}
