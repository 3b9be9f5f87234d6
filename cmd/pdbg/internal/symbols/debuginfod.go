package symbols

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pdbg/pdbg/attach"
	"github.com/pdbg/pdbg/internal/base/secrets"
)

// client asks debuginfod servers, as the variables of elfutils' own client say. That one is
// not used, since pdbg is a single file that is copied to machines without it.
type client struct {
	servers []string
	// patience is how long a server may stay silent.
	patience time.Duration
	largest  int64
}

func newClient() *client {
	c := &client{patience: 10 * time.Second, largest: 8 << 30}
	// The list may also hold directives, such as "ima:enforcing".
	for word := range strings.FieldsSeq(os.Getenv("DEBUGINFOD_URLS")) {
		if strings.HasPrefix(word, "http://") || strings.HasPrefix(word, "https://") {
			c.servers = append(c.servers, strings.TrimSuffix(word, "/"))
		}
	}
	if seconds, _ := strconv.ParseInt(os.Getenv("DEBUGINFOD_TIMEOUT"), 10, 32); seconds > 0 {
		c.patience = time.Duration(seconds) * time.Second
	}
	if size, _ := strconv.ParseInt(os.Getenv("DEBUGINFOD_MAXSIZE"), 10, 63); size > 0 {
		c.largest = size
	}
	return c
}

var errUnknownBuild = errors.New("the server does not have the build")

// fetch saves a build's debug file at a path, if a server has it. One that fails is not asked again.
func (c *client) fetch(ctx context.Context, id, path string) (failures error) {
	for _, server := range slices.Clone(c.servers) {
		err := c.download(ctx, server, id, path)
		if err == nil {
			break
		}
		if !errors.Is(err, errUnknownBuild) {
			failures = errors.Join(failures, errors.New(secrets.HideByForm(fmt.Sprintf("debuginfod at %s, from DEBUGINFOD_URLS, was left out: %v", server, err))))
			c.servers = slices.DeleteFunc(c.servers, func(s string) bool { return s == server })
		}
	}
	return failures
}

func (c *client) download(ctx context.Context, server, id, path string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("it sent nothing for %v", c.patience)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/buildid/"+id+"/debuginfo", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return c.save(notifyingReader{response.Body, func() { silence.Reset(c.patience) }}, id, path)
	case http.StatusNotFound:
		return errUnknownBuild
	}
	return fmt.Errorf("it answered with status %d", response.StatusCode)
}

// save puts a file in place only once it is whole, and of the right build.
func (c *client) save(body io.Reader, id, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	size, err := io.Copy(partial, io.LimitReader(body, c.largest+1))
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	if size > c.largest {
		return fmt.Errorf("its file is larger than %d bytes; DEBUGINFOD_MAXSIZE sets that limit", c.largest)
	}
	file, err := attach.OpenSymbols(partial.Name())
	if err == nil {
		defer file.Close()
	}
	if err != nil || file.BuildID() != id {
		return fmt.Errorf("what it sent is not the build %s", id)
	}
	return os.Rename(partial.Name(), path)
}

// notifyingReader calls a function after each read.
type notifyingReader struct {
	io.Reader
	notify func()
}

func (r notifyingReader) Read(p []byte) (int, error) {
	defer r.notify()
	return r.Reader.Read(p)
}
