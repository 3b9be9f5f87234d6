package tracee

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/internal/base/ptrace"
)

// This file lets go of the processes that the traced one starts. They are not debugged,
// so a trap would kill them. The child of fork has a copy of each trap. That of vfork,
// which system, popen and posix_spawn use, runs in its parent's memory until it calls exec.

// adopt takes note of the thread or process that a thread has just started.
func (p *Process) adopt(parent *thread, event ptrace.Event) {
	id, err := ptrace.NewTask(parent.id)
	if err != nil || p.threads[id] != nil {
		return
	}
	// Its first report comes at once, if it has not come yet.
	for !p.children[id] && p.threads[id] == nil {
		r, err := ptrace.Wait(id)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err == nil {
			p.handle(r, true)
		}
		break
	}
	switch {
	case !p.children[id]:
	case event == ptrace.EventVfork:
		parent.vforked = id
	default:
		p.release(id)
	}
}

// release lets go of a child process, after taking the traps out of its memory.
func (p *Process) release(child int) {
	if p.children[child] {
		delete(p.children, child)
		restore(child, p.patches())
		_ = ptrace.Detach(child, 0) // fails only if it was killed
	}
}

// releaseOrphans lets go of the children whose parents' reports will never come.
func (p *Process) releaseOrphans() {
	for child := range p.children {
		p.release(child)
	}
}

// inVfork reports whether a child of vfork may still run in the process's memory.
func (p *Process) inVfork() bool {
	for _, t := range p.threads {
		if t.vforked != 0 && !t.exiting {
			return p.ended == nil
		}
	}
	return false
}

// finishVforks lets the children of vfork run, with the traps out, until they have called
// exec or exited. The other threads stand still, so that they miss no breakpoint; but not
// for long, since a child may wait for one of them. It may leave threads running.
func (p *Process) finishVforks() {
	const patience = time.Second
	for began := time.Now(); p.inVfork(); {
		for _, t := range p.threads {
			p.release(t.vforked)
			if !t.running && t.held == 0 && (t.vforked != 0 || time.Since(began) > patience) {
				p.resume(t)
			}
		}
		if r, ok := p.wait(ptrace.Poll); ok {
			p.handle(r, true)
		} else {
			time.Sleep(50*time.Microsecond + min(time.Since(began)/10, 10*time.Millisecond))
		}
	}
	for address := range p.traps {
		if p.ended == nil {
			_ = p.Write(address, trapInstruction) // if this fails, the process has ended
		}
	}
}
