// Package peercred tells who is at the other end of a Unix socket.
package peercred

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Identity is the process and user of a socket's other end, as the kernel gives them.
type Identity struct{ PID, UID int }

// Of returns the identity of a connection's other end.
func Of(conn *net.UnixConn) (Identity, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Identity{}, err
	}
	var cred *unix.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) { cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	err = errors.Join(err, credErr)
	if err != nil {
		return Identity{}, err
	}
	return Identity{int(cred.Pid), int(cred.Uid)}, nil
}

// Trusted reports whether the peer is this user or root.
func (i Identity) Trusted() bool { return i.UID == os.Geteuid() || i.UID == 0 }
