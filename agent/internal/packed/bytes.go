package packed

import "encoding/binary"

type writer struct {
	data    []byte
	strings map[string]uint64
}

func (w *writer) unsigned(n uint64) { w.data = binary.AppendUvarint(w.data, n) }
func (w *writer) signed(n int64)    { w.data = binary.AppendVarint(w.data, n) }

func (w *writer) flag(set bool) {
	if set {
		w.unsigned(1)
	} else {
		w.unsigned(0)
	}
}

func (w *writer) string(s string) {
	number := w.strings[s]
	w.unsigned(number)
	if number == 0 {
		w.strings[s] = uint64(len(w.strings) + 1)
		w.unsigned(uint64(len(s)))
		w.data = append(w.data, s...)
	}
}

// reader gives zeros once it has met damage.
type reader struct {
	data    []byte
	strings []string
	damaged bool
}

func (r *reader) fail() { r.data, r.damaged = nil, true }

func (r *reader) skip(size int) {
	if size > 0 {
		r.data = r.data[size:]
	} else {
		r.fail()
	}
}

func (r *reader) unsigned() uint64 {
	n, size := binary.Uvarint(r.data)
	r.skip(size)
	return n
}

func (r *reader) signed() int64 {
	n, size := binary.Varint(r.data)
	r.skip(size)
	return n
}

// length reads a count of things that each take a byte or more.
func (r *reader) length() int {
	n := r.unsigned()
	if n > uint64(len(r.data)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) bytes(n int) (taken []byte) {
	if n > len(r.data) {
		r.fail()
		return nil
	}
	taken, r.data = r.data[:n], r.data[n:]
	return taken
}

func (r *reader) string() string {
	switch number := r.unsigned(); {
	case number > uint64(len(r.strings)):
		r.fail()
		return ""
	case number > 0:
		return r.strings[number-1]
	}
	s := string(r.bytes(r.length()))
	r.strings = append(r.strings, s)
	return s
}
