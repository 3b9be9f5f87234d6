package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Collector takes the entries of one job's ranks as they are read from a file.
type Collector interface {
	Add(Rank)
	AddEarlier(EarlierRank)
	// Finish gives the job, and its earlier look, either Ranks or Classes with every rank.
	Finish(*Job)
}

// streamReader reads a snapshot, passes its ranks on, and keeps all else as JSON.
type streamReader struct {
	source     *io.LimitedReader
	decoder    *json.Decoder
	rest       bytes.Buffer
	collectors []Collector
	ranks      int
}

func readStream(r io.Reader, newCollector func() Collector) (*Snapshot, error) {
	s := &streamReader{source: &io.LimitedReader{R: r, N: MaxBytes}}
	s.decoder = json.NewDecoder(s.source)
	job := func() error {
		c := newCollector()
		s.collectors = append(s.collectors, c)
		return s.object(map[string]func() error{
			"ranks": func() error { return passOn(s, c.Add) },
			"earlier": func() error {
				return s.object(map[string]func() error{"ranks": func() error { return passOn(s, c.AddEarlier) }})
			},
		})
	}
	err := s.object(map[string]func() error{"jobs": func() error { return s.list(",", job) }})
	switch {
	case err == nil:
		return parse(s.rest.Bytes(), s.collectors)
	case s.source.N <= 0:
		return nil, fmt.Errorf("the snapshot is larger than the limit of %d MiB", MaxBytes>>20)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errTruncated
	}
	return nil, fmt.Errorf("the snapshot is damaged at byte %d: %w", s.decoder.InputOffset(), err)
}

// passOn passes on the elements of a list, and keeps an empty one in its place.
func passOn[T any](s *streamReader, add func(T)) error {
	var text json.RawMessage
	return s.list("", func() error {
		var element T
		if s.ranks++; s.ranks > 2*MaxRanks {
			return errNotSnapshot
		}
		if err := errors.Join(s.decoder.Decode(&text), checkDensity(text)); err != nil {
			return err
		}
		s.source.N = MaxBytes - int64(s.rest.Len())
		err := json.Unmarshal(text, &element)
		add(element)
		return err
	})
}

// object keeps an object's members. Those that are named in special are read by that.
func (s *streamReader) object(special map[string]func() error) error {
	return s.sequence('{', "}", ",", func() error {
		token, err := s.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string) // the decoder gives nothing else here
		quoted, _ := json.Marshal(name)
		s.rest.Write(append(quoted, ':'))
		if read := special[name]; read != nil {
			return read()
		}
		var value json.RawMessage
		err = s.decoder.Decode(&value)
		s.rest.Write(value)
		return err
	})
}

func (s *streamReader) list(between string, element func() error) error {
	return s.sequence('[', "]", between, element)
}

func (s *streamReader) sequence(start json.Delim, end, between string, next func() error) error {
	switch token, err := s.decoder.Token(); {
	case err != nil:
		return err
	case token == nil:
		s.rest.WriteString("null")
		return nil
	case token != start:
		return fmt.Errorf("expected %v", start)
	}
	s.rest.WriteString(start.String())
	for first := true; s.decoder.More(); first = false {
		if !first {
			s.rest.WriteString(between)
		}
		if err := next(); err != nil {
			return err
		}
	}
	s.rest.WriteString(end)
	_, err := s.decoder.Token()
	return err
}
