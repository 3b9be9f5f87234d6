package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/pdbg/pdbg/internal/base/mtls"
	"github.com/pdbg/pdbg/internal/base/peercred"
)

// Endpoint is a place to serve at, and how clients are checked there.
type Endpoint struct {
	net.Listener
	options []grpc.ServerOption
}

// Unix listens on a socket that only this user can use.
func Unix(path string) (Endpoint, error) {
	// A socket that nobody listens on was left by a server that was killed.
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // if it stays, listening fails
		}
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return Endpoint{}, fmt.Errorf("%w; give --socket a new, short path", err)
	}
	_ = os.Chmod(path, 0o600) // each client is checked in any case
	return Endpoint{Listener: ownerOnly{listener}}, nil
}

// ownerOnly hangs up on other users, whatever the socket's permissions.
type ownerOnly struct{ *net.UnixListener }

func (l ownerOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if who, err := peercred.Of(conn); err == nil && who.Trusted() {
			return conn, nil
		}
		conn.Close()
	}
}

// TCP listens with mutual TLS and a new key, which it writes for the client to
// a new file that only this user can read. Closing the endpoint removes that.
func TCP(address, keyFile string) (Endpoint, error) {
	key, err := mtls.New()
	if err != nil {
		return Endpoint{}, err
	}
	config, err := key.TLS()
	if err != nil {
		return Endpoint{}, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return Endpoint{}, fmt.Errorf("%w; give --listen an address like localhost:0", err)
	}
	file, err := os.OpenFile(keyFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		listener.Close()
		return Endpoint{}, fmt.Errorf("%w; give --key the name of a new file", err)
	}
	withKey := keyed{listener, keyFile}
	if _, err := file.Write(key); errors.Join(err, file.Close()) != nil {
		withKey.Close()
		return Endpoint{}, fmt.Errorf("cannot write %s: the disk may be full", keyFile)
	}
	return Endpoint{withKey, []grpc.ServerOption{grpc.Creds(credentials.NewTLS(config))}}, nil
}

type keyed struct {
	net.Listener
	file string
}

func (k keyed) Close() error {
	_ = os.Remove(k.file) // it is gone after the first time
	return k.Listener.Close()
}
