package capture

import (
	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// queueThread returns a thread in the form that the plug-ins take.
func queueThread(v *attach.View, from *attach.Thread, s *commlib.Stack) msgq.Thread {
	t := msgq.Thread{ID: from.ID, Name: from.Name, Library: s.Library, Call: s.Call, Asleep: from.State == snapshot.StateSleeping && from.Syscall != ""}
	t.Futex, t.TimeLeft = from.Futex(v.Memory)
	frames := s.Frames
	if s.Call != "" {
		frames = frames[:min(s.Caller+1, len(frames))]
	}
	for _, sorted := range frames {
		f := unwound(sorted)
		t.Frames = append(t.Frames, msgq.Frame{Function: f.Symbol(), PC: f.PC,
			Stack: msgq.Range{Start: f.SP, End: max(f.CFA, f.SP)}, Registers: f.Registers(), Register: f.Register})
	}
	return t
}
