package python

import (
	"io"
	"slices"
	"strconv"
)

// Local returns the value of a frame's variable as text, if that is a str or an int of up to 30 bits.
func (in *Interpreter) Local(mem io.ReaderAt, frame, code uint64, name string) (value string, ok bool) {
	const most, tagBits, typeNameAt = 1024, 3, 8
	r := &reader{mem: mem}
	names := in.items(r, r.word(code+in.variableNames()), most)
	index := slices.IndexFunc(names, func(object uint64) bool { return in.text(r, object) == name })
	if index < 0 {
		return "", false
	}
	object := r.word(frame+in.locals+8*uint64(index)) &^ tagBits
	switch string(r.bytes(r.word(r.word(object+in.length-8)+in.length+typeNameAt), 4)) {
	case "str\x00":
		value, ok = in.text(r, object), true
	case "int\x00":
		value, ok = in.smallInt(r, object)
	}
	return value, ok && r.err == nil
}

// variableNames returns where a code object has co_localsplusnames or, until 3.10, co_varnames.
func (in *Interpreter) variableNames() uint64 {
	if in.minor < 11 {
		return in.constants() + 16
	}
	return in.file - 16
}

func (in *Interpreter) smallInt(r *reader, object uint64) (value string, ok bool) {
	// The count of digits has the number's sign. From 3.12 on that is in its lowest bits.
	digits := int64(r.word(object + in.length))
	if in.minor >= 12 {
		digits = (1 - digits&3) * (digits >> 3)
	}
	return strconv.FormatInt(digits*int64(r.int(object+in.length+8)), 10), digits >= -1 && digits <= 1
}
