package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes bounds a snapshot's JSON, after decompression.
const MaxBytes = 2 << 30

var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// Save writes the snapshot to a file, compressed if its name ends in .zst. The
// file appears whole or not at all, and one of that name stays until it does.
// It keeps that one's permissions.
func (s *Snapshot) Save(path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() {
			return s.replace(target, path)
		}
	}
	if _, err := os.Stat(path); err != nil {
		return s.replace(path, path)
	}
	// A device or a pipe cannot be replaced.
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(s.writeAs(file, path), file.Close())
}

func (s *Snapshot) replace(path, name string) error {
	partial := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%.200s.%d.partial", filepath.Base(path), os.Getpid()))
	old, errOld := os.Stat(path)
	mode := os.FileMode(0o666)
	if errOld == nil {
		mode = 0o600 // nobody else may open it before it has the old one's
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	if errOld == nil {
		copyAccess(file, path, old)
	}
	err = errors.Join(s.writeAs(file, name), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
		return fmt.Errorf("cannot write %s: %w", name, err)
	}
	return nil
}

func (s *Snapshot) writeAs(w io.Writer, name string) error {
	if !strings.HasSuffix(name, ".zst") {
		return s.Write(w)
	}
	compressor, err := zstd.NewWriter(w)
	if err != nil {
		return err
	}
	return errors.Join(s.Write(compressor), compressor.Close())
}

// Load reads a snapshot from a file.
func Load(path string) (*Snapshot, error) { return LoadInto(path, nil) }

// LoadInto is Load for a file of any size. Of one with more than 64 MiB of JSON, it gives each
// job's ranks to a new collector, and MaxBytes then bounds each rank and all the rest.
func LoadInto(path string, newCollector func() Collector) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	limit := int64(MaxBytes)
	if newCollector != nil {
		limit = 64 << 20
	}
	s, err := read(file, limit, newCollector)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Read reads a snapshot, compressed or not, in UTF-8 or, with a byte order
// mark, UTF-16. Unknown fields are ignored.
func Read(r io.Reader) (*Snapshot, error) { return read(r, MaxBytes, nil) }

func read(r io.Reader, limit int64, newCollector func() Collector) (*Snapshot, error) {
	const maxWindow = 128 << 20
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(len(zstdMagic)); bytes.Equal(magic, zstdMagic) {
		decompressor, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decompressor.Close()
		r = decompressor
	}
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	// Look at the start first, so that a huge file of something else is cheap.
	head, err := text.Peek(4096)
	if len(head) == 0 && errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty; save a snapshot with `pdbg dump -o FILE`")
	}
	head = bytes.TrimSpace(head)
	if (len(head) > 0 && head[0] != '{') || (len(head) == 0 && err == nil) {
		return nil, errNotSnapshot
	}
	data, err := io.ReadAll(io.LimitReader(text, limit+1))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errTruncated
	case err != nil:
		return nil, fmt.Errorf("cannot read the snapshot: %w", err)
	case int64(len(data)) > limit && newCollector != nil:
		return readStream(io.MultiReader(bytes.NewReader(data), text), newCollector)
	case int64(len(data)) > limit:
		return nil, fmt.Errorf("the snapshot is larger than the limit of %d MiB", limit>>20)
	}
	return parse(data, nil)
}

var (
	errNotSnapshot = errors.New("not a pdbg snapshot; save one with `pdbg dump -o FILE`")
	errTruncated   = errors.New("the snapshot is truncated; copy it again, or save a new one")
)

// parse gives each job that has a collector its ranks from that.
func parse(data []byte, collectors []Collector) (*Snapshot, error) {
	if err := checkDensity(data); err != nil {
		return nil, err
	}
	var s Snapshot
	err := json.Unmarshal(data, &s)
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax) && strings.Contains(syntax.Error(), "unexpected end"):
		return nil, errTruncated
	case syntax != nil:
		line := 1 + bytes.Count(data[:min(syntax.Offset, int64(len(data)))], []byte("\n"))
		return nil, fmt.Errorf("line %d is not valid JSON: %w; copy the snapshot again, or save a new one", line, err)
	case s.SchemaVersion > SchemaVersion:
		return nil, fmt.Errorf("the snapshot has format %d and this pdbg reads up to %d; use a newer pdbg", s.SchemaVersion, SchemaVersion)
	case err != nil:
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	case s.SchemaVersion < 1:
		return nil, errNotSnapshot
	}
	for i := range min(len(collectors), len(s.Jobs)) {
		collectors[i].Finish(&s.Jobs[i])
	}
	for i := range s.Jobs {
		s.Jobs[i].upgrade()
	}
	s.addStage()
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	return &s, nil
}

// checkDensity refuses a file made of empty objects, each of which would take
// a hundred times its size in memory. No real object is under 16 bytes.
func checkDensity(data []byte) error {
	if objects := bytes.Count(data, []byte("{")); objects > 1<<16 && objects > len(data)/16 {
		return errNotSnapshot
	}
	return nil
}

// check establishes what readers of a snapshot rely on: that each job lists
// every rank, in order. Those that someone cut out of the file are unknown.
func (s *Snapshot) check() error {
	const mostMissing = 1 << 18
	if s.Verdict == "" {
		return errors.New("it has no verdict")
	}
	missing := 0
	for i := range s.Jobs {
		job := &s.Jobs[i]
		if job.Profile != nil {
			if err := job.Profile.check(job.Size); err != nil {
				return err
			}
		}
		if job.Classes != nil {
			continue
		}
		if job.Size < len(job.Ranks) || job.Size-len(job.Ranks) > mostMissing-missing {
			return fmt.Errorf("job %.80q has size %d but lists %d ranks", job.ID, job.Size, len(job.Ranks))
		}
		missing += job.Size - len(job.Ranks)
		listed := make([]bool, job.Size)
		for n := range job.Ranks {
			rank := job.Ranks[n].Rank
			if rank < 0 || rank >= job.Size || listed[rank] {
				return fmt.Errorf("job %.80q of size %d lists rank %d twice or out of range", job.ID, job.Size, rank)
			}
			listed[rank] = true
		}
		for rank, is := range listed {
			if !is {
				const why = "the file does not list this rank"
				job.Ranks = append(job.Ranks, Rank{Rank: rank, State: StateUnreadable, Error: why, Queues: UnknownQueues(why)})
			}
		}
		sort.Slice(job.Ranks, func(a, b int) bool { return job.Ranks[a].Rank < job.Ranks[b].Rank })
	}
	return nil
}
