package mpir

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/pdbg/pdbg/internal/base/usercache"
)

// shimName is the name of the process that holds the MPIR symbols.
const shimName = "pdbg-mpir"

//go:embed csrc/shim.c
var shimSource []byte

// ExecShim turns this process into the shim, which runs backend as its child.
// The symbols need C's debug types, so the shim is compiled on first use. Call
// this on the main thread, as debuggers expect. It returns only on failure.
func ExecShim(backend []string) error {
	path, err := buildShim()
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{shimName}, backend...), os.Environ())
}

func buildShim() (string, error) {
	var machine syscall.Utsname
	_ = syscall.Uname(&machine) // it cannot fail
	name := filepath.Join(fmt.Sprintf("mpir-%.8x", sha256.Sum256(fmt.Append(slices.Clip(shimSource), machine.Machine))), shimName)
	if path, found := usercache.Find(name); found {
		return path, nil
	}
	path, err := usercache.Place(name)
	if err != nil {
		return "", err
	}
	source := filepath.Join(filepath.Dir(path), "shim.c") // it stays, for the debugger to show
	if err := os.WriteFile(source, shimSource, 0o600); err != nil {
		return "", err
	}
	partial := path + "." + strconv.Itoa(os.Getpid())
	if out, err := exec.Command("cc", "-g", "-O0", "-rdynamic", "-Wall", "-Wextra", "-o", partial, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("the MPIR shim is compiled once, and needs a C compiler called cc on PATH: %w\n%s", err, out)
	}
	if err := os.Chmod(partial, 0o700); err != nil { // whatever the umask
		return "", err
	}
	return path, os.Rename(partial, path)
}

// Shim is the backend's connection to the shim, its parent.
type Shim struct{ channel *os.File }

// ParentShim returns the connection that the shim left this process.
func ParentShim() Shim {
	const channel = 3
	syscall.CloseOnExec(channel)
	return Shim{os.NewFile(channel, "shim")}
}

// Spawned publishes the table and returns once the debugger has gone on from
// MPIR_Breakpoint, or the shim is gone.
func (s Shim) Spawned(procs []Proc) {
	words := []string{"table", strconv.Itoa(len(procs))}
	for _, p := range procs {
		words = append(words, p.Host, p.Exe, strconv.Itoa(p.PID))
	}
	s.tell(words...)
}

// Aborting reports the job's abnormal end, and returns likewise.
func (s Shim) Aborting(reason string) { s.tell("abort", reason) }

// Wait returns when the shim is gone. Tell it nothing meanwhile.
func (s Shim) Wait() { _, _ = io.Copy(io.Discard, s.channel) }

func (s Shim) tell(words ...string) {
	w := bufio.NewWriter(s.channel)
	for _, word := range words {
		_, _ = w.WriteString(word + "\x00") // Flush has the error
	}
	if w.Flush() == nil {
		_, _ = s.channel.Read(make([]byte, 1))
	}
}
