package attach

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/procfs"
	"github.com/pdbg/pdbg/snapshot"
)

// This file says what the fault of a dying process was.

// Values of si_code.
const (
	siKernel = 0x80

	fpeIntDiv, fpeFltDiv = 1, 3
)

var codeNames = map[unix.Signal][]string{
	unix.SIGFPE:  strings.Fields("FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV FPE_FLTSUB"),
	unix.SIGSEGV: strings.Fields("SEGV_MAPERR SEGV_ACCERR"),
	unix.SIGBUS:  strings.Fields("BUS_ADRALN BUS_ADRERR BUS_OBJERR BUS_MCEERR_AR BUS_MCEERR_AO"),
}

// CodeName returns the name of SignalCode, or "". A floating-point flag stays until it is cleared, so the kernel
// may name an earlier exception than the fatal one. All that it can have been are then listed.
func (d Death) CodeName() string {
	var raised []string
	for bit, name := range []string{0: "FPE_FLTINV", 2: "FPE_FLTDIV", 3: "FPE_FLTOVF", 4: "FPE_FLTUND"} {
		if name != "" && d.Exceptions&(1<<bit) != 0 {
			raised = append(raised, name)
		}
	}
	if raised != nil {
		return strings.Join(raised, " ")
	}
	if d.SignalCode == siKernel {
		return "SI_KERNEL"
	}
	if names := codeNames[d.Signal]; d.SignalCode > 0 && int(d.SignalCode) <= len(names) {
		return names[d.SignalCode-1]
	}
	return ""
}

// hasAddress reports whether the process has died of an access to a known address.
func (d Death) hasAddress() bool {
	return d.Fault && d.SignalCode != siKernel && (d.Signal == unix.SIGSEGV || d.Signal == unix.SIGBUS)
}

// ProcID returns the id under which /proc has the process's files, even as it dies.
func (p *Process) ProcID() int { return p.liveThread() }

// Access says where the address lies that the process is dying of, or returns nil.
func (p *Process) Access(d Death) *snapshot.Access {
	const justPast = 64 << 10
	if !d.hasAddress() {
		return nil
	}
	maps, err := procfs.ReadMaps(p.liveThread())
	if err != nil || len(maps) == 0 {
		return nil
	}
	// A guard page stands for the gap that it fills.
	maps = slices.DeleteFunc(maps, func(m procfs.Mapping) bool { return !m.Readable || m.Start > d.Address })
	if len(maps) == 0 {
		return &snapshot.Access{Place: snapshot.AccessUnmapped}
	}
	m := maps[len(maps)-1]
	a := &snapshot.Access{Mapping: m.Path, Size: m.End - m.Start}
	switch inside := d.Address < m.End; {
	case inside && d.Signal == unix.SIGBUS && strings.HasPrefix(m.Path, "/"):
		a.Place, a.Offset = snapshot.AccessInFile, m.Offset+d.Address-m.Start
		if size, known := p.sizeOfFile(m); known && a.Offset >= size {
			a.Place, a.Size = snapshot.AccessPastFile, size
		}
	case inside && d.Signal == unix.SIGSEGV && !m.Writable && !p.wasFetching(d):
		a.Place = snapshot.AccessReadOnly
	case inside:
		return nil
	case d.Address-m.End < justPast:
		a.Place, a.Offset = snapshot.AccessPastMapping, d.Address-m.End
	default:
		return &snapshot.Access{Place: snapshot.AccessUnmapped}
	}
	return a
}

// wasFetching reports whether the address is one that the thread has jumped to.
func (p *Process) wasFetching(d Death) bool {
	_, frames := p.faultingThread(d)
	return len(frames) > 0 && frames[0].PC == d.Address
}

// faultingThread returns the thread that got the signal, and its frames as they were then.
func (p *Process) faultingThread(d Death) (t Thread, frames []Frame) {
	view, err := p.Look(func(*View) {})
	if err != nil {
		return t, nil
	}
	i := slices.IndexFunc(view.Threads, func(t Thread) bool { return t.ID == d.Thread })
	t = view.Threads[max(i, 0)]
	for i, f := range slices.Backward(t.Frames) {
		if f.Signal {
			return t, t.Frames[i+1:]
		}
	}
	return t, t.Frames
}

// sizeOfFile returns the present size of a mapped file. It may have been deleted or replaced.
func (p *Process) sizeOfFile(m procfs.Mapping) (size uint64, known bool) {
	id := p.liveThread()
	paths := []string{procfs.Path(id, fmt.Sprintf("map_files/%x-%x", m.Start, m.End)), procfs.Path(id, "root"+m.Path)}
	for _, f := range procfs.OpenFiles(id) {
		if f.Link == m.Path {
			paths = append(paths, f.Path)
		}
	}
	for _, path := range paths {
		if st, ok := procfs.StatCached(path); ok && strings.HasSuffix(m.File, " "+strconv.FormatUint(st.Ino, 10)) {
			return st.Size, st.Mode&unix.S_IFMT == unix.S_IFREG
		}
	}
	return 0, false
}
