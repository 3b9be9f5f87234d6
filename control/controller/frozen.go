package controller

import (
	"cmp"

	"golang.org/x/sys/unix"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/control"
	"github.com/pdbg/pdbg/control/internal/driver"
	"github.com/pdbg/pdbg/snapshot"
)

// OfCores returns a controller that reads the targets' core files.
func OfCores(targets []Target) (*Controller, error) {
	c := New(targets)
	for _, r := range c.ranks {
		process, err := attach.OpenCore(r.Core)
		if err == nil {
			death := process.Death()
			r.core = process
			r.frozen, err = driver.Freeze(process, death.Thread, cmp.Or(unix.SignalName(death.Signal), "core file"))
		}
		if err != nil {
			c.Close()
			return nil, err
		}
		r.frozen.Number = r.Rank
	}
	return c, nil
}

// Variables returns those of the program's own frames, on a thread of a process
// that stands still, such as one that is held at its death; nil if there are none.
// Nobody has asked for them by name, so those that may be secrets are not read.
func Variables(process *attach.Process, thread int) *snapshot.Locals {
	var frames []snapshot.FrameVariables
	const mostFrames, mostVariables = 16, 64
	r, err := driver.Freeze(process, thread, "")
	if err != nil {
		return nil
	}
	for i, f := range answer(r, control.Request{Op: control.Backtrace}).Frames {
		if f.Origin != snapshot.OriginProgram || len(frames) == mostFrames {
			continue
		}
		found := snapshot.FrameVariables{Function: f.Function, File: f.File, Line: f.Line}
		values := answer(r, control.Request{Op: control.Locals, Frame: &i, Brief: true, HideSecrets: true}).Values
		for _, v := range values[:min(len(values), mostVariables)] {
			found.Variables = append(found.Variables, snapshot.Variable{Name: v.Name, Value: cmp.Or(v.Text, "<"+v.Error+">")})
		}
		frames = append(frames, found)
	}
	if frames == nil {
		return nil
	}
	return &snapshot.Locals{Frames: frames}
}
