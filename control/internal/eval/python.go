package eval

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/pdbg/pdbg/control/internal/debuginfo"
)

// PythonFrame is a frame of CPython 3.9 to 3.14, built with its global lock.
type PythonFrame struct {
	Minor       int
	Frame, Code uint64
}

// Offsets that all those versions share.
const (
	pyType, pySize, pyTypeName = 8, 16, 24
	// pyPayload is where a float, a cell, a NumPy scalar or an array's pointer is.
	pyPayload = 16
)

// python reads objects. After its first error, every read gives zero.
type python struct {
	*Scope
	err error
}

func (p *python) word(address uint64) (n uint64) {
	if p.err == nil {
		n, p.err = p.Scope.word(address)
	}
	return n
}

func (p *python) bytes(address, n uint64) []byte {
	const longest = 64 << 20
	if p.err == nil && n > longest {
		p.err = errors.New("it is too long to read")
	}
	if p.err != nil {
		return nil
	}
	data := make([]byte, n)
	p.err = value{scope: p.Scope, place: place{address: address}}.read(data, 0)
	return data
}

func (p *python) typeOf(object uint64) string {
	name, _, _ := value{scope: p.Scope, place: place{address: p.word(p.word(object+pyType) + pyTypeName)}}.upToZero(100)
	return name
}

// tupleItems returns where a tuple's items start.
func (p *python) tupleItems(tuple uint64) uint64 {
	if p.Python.Minor >= 14 {
		return tuple + 32
	}
	return tuple + 24
}

// checkPython fails for a free-threaded build, whose objects have a longer header.
func (s *Scope) checkPython() error {
	p := &python{Scope: s}
	if p.typeOf(s.Python.Code) != "code" {
		return errors.New("the variables of this Python cannot be read: pdbg does not support free-threaded builds; use one with the GIL")
	}
	return nil
}

// pythonLocals returns a function's variables, or a module's own.
func (s *Scope) pythonLocals() parts {
	f, p := s.Python, &python{Scope: s}
	slots := map[int]uint64{9: 360, 10: 352, 11: 72, 12: 72, 13: 72, 14: 80}[f.Minor]
	names := p.word(f.Code + 96)
	if f.Minor < 11 {
		names = p.word(f.Code + 72)
	}
	var found [][2]uint64
	for i := range min(p.word(names+pySize), mostChildren) {
		if object := p.word(f.Frame + slots + 8*i); object&^1 != 0 { // 3.14 keeps a flag in the lowest bit
			found = append(found, [2]uint64{p.word(p.tupleItems(names) + 8*i), object &^ 1})
		}
	}
	if globals, locals := p.namespaces(); globals == locals {
		for _, entry := range p.entries(globals) {
			kind := p.typeOf(entry[1])
			if !strings.HasPrefix(p.text(entry[0]), "__") && kind != "module" && kind != "type" && !strings.Contains(kind, "function") {
				found = append(found, entry)
			}
		}
	}
	return parts{count: int64(len(found)), at: func(i int64) (string, value, error) {
		name := (&python{Scope: s}).text(found[i][0])
		if s.isSecretName(name) {
			return name, value{}, errSecret
		}
		v, err := s.object(found[i][1])
		return name, v, err
	}}
}

func (p *python) namespaces() (globals, locals uint64) {
	switch f := p.Python; {
	case f.Minor < 11:
		return p.word(f.Frame + 48), p.word(f.Frame + 56)
	case f.Minor == 11:
		return p.word(f.Frame + 8), p.word(f.Frame + 24)
	default:
		return p.word(f.Frame + 24), p.word(f.Frame + 40)
	}
}

func (s *Scope) pythonLookup(name string) (value, error) {
	if truth, ok := map[string]bool{"True": true, "False": false}[name]; ok {
		return booleanValue(truth), nil
	}
	for all, i := s.pythonLocals(), int64(0); i < all.count; i++ {
		if local, v, err := all.at(i); local == name {
			return v, err
		}
	}
	p := &python{Scope: s}
	globals, _ := p.namespaces()
	for _, entry := range p.entries(globals) {
		if p.text(entry[0]) == name {
			return s.object(entry[1])
		}
	}
	return value{}, errors.Join(fmt.Errorf("there is no %s here", name), p.err)
}

// entries returns a dictionary's keys and values.
func (p *python) entries(dictionary uint64) [][2]uint64 {
	return p.pairs(p.word(dictionary+32), p.word(dictionary+40))
}

// attributes returns the names and values that an instance of a class has of its own.
func (p *python) attributes(object uint64) [][2]uint64 {
	const (
		basicSize, flags, dictionaryOffset = 32, 168, 288 // in a type
		inlineValues, managedDictionary    = 1 << 2, 1 << 4
	)
	class, minor := p.word(object+pyType), p.Python.Minor
	at := object + p.word(class+dictionaryOffset)
	if minor >= 11 && p.word(class+flags)&managedDictionary != 0 {
		at = object - 24
	} else if int64(at-object) <= 0 {
		return nil
	}
	// Until a dictionary is asked for, the names are the class's.
	dictionary, values, keys := p.word(at), uint64(0), uint64(880)
	switch {
	case at > object:
	case minor == 11:
		values, keys = p.word(object-32), 872
	case minor == 12 && dictionary&1 != 0:
		values = dictionary + 1
	case minor >= 13 && dictionary == 0 && p.word(class+flags)&inlineValues != 0:
		values = object + p.word(class+basicSize)
	}
	if values != 0 {
		return p.pairs(p.word(class+keys), values)
	} else if dictionary == 0 {
		return nil
	}
	return p.entries(dictionary)
}

// attribute returns one of those.
func (s *Scope) attribute(object uint64, name string) (value, error) {
	p := &python{Scope: s}
	for _, entry := range p.attributes(object) {
		if p.text(entry[0]) == name {
			return s.object(entry[1])
		}
	}
	return value{}, errors.Join(fmt.Errorf("%w %s in this %s; properties and those of its class cannot be read", errNoMember, name, p.typeOf(object)), p.err)
}

// pairs returns the entries of a table of keys. Their values are in that too, unless they are given.
func (p *python) pairs(keys, values uint64) (entries [][2]uint64) {
	var start, count, width uint64
	if p.Python.Minor < 11 {
		indexes := p.word(keys + 8)
		for _, limit := range []uint64{1 << 31, 1 << 15, 1 << 7} {
			if indexes > limit {
				start = max(start, indexes*map[uint64]uint64{1 << 31: 8, 1 << 15: 4, 1 << 7: 2}[limit])
			}
		}
		start, count, width = keys+40+max(start, indexes), p.word(keys+32), 24
	} else {
		sizes := p.word(keys + 8)
		start, count, width = keys+32+1<<(sizes>>8&63), p.word(keys+24), 24
		if onlyStrings := sizes>>16&0xff != 0; onlyStrings {
			width = 16 // there is no hash
		}
	}
	if values != 0 && p.Python.Minor >= 13 {
		values += 8
	}
	table := p.bytes(start, min(count, 1<<32)*width)
	for i := uint64(0); i < count && p.err == nil; i++ {
		pair := table[(i+1)*width-16:]
		entry := [2]uint64{binary.LittleEndian.Uint64(pair), binary.LittleEndian.Uint64(pair[8:])}
		if values != 0 {
			entry[1] = p.word(values + 8*i)
		}
		if entry[0] != 0 && entry[1] != 0 {
			entries = append(entries, entry)
		}
	}
	return entries
}

// text reads a str.
func (p *python) text(object uint64) string {
	const compact, ascii = 1 << 5, 1 << 6
	length, state, header := p.word(object+pySize), p.word(object+32), uint64(40)
	if p.Python.Minor < 12 {
		header = 48
	}
	width := state >> 2 & 7
	if p.err == nil && (state&compact == 0 || width == 0 || length > 1<<32) {
		p.err = errors.New("this kind of string cannot be read")
	}
	if state&ascii != 0 || p.err != nil {
		return string(p.bytes(object+header, length))
	}
	var runes []rune
	for data := p.bytes(object+2*header-24, length*width); len(data) > 0; data = data[width:] {
		runes = append(runes, rune(widen(data[:width])))
	}
	return string(runes)
}

func (p *python) integer(object uint64) value {
	const digitBits, longest = 30, 1000
	digits := int64(p.word(object + pySize))
	if p.Python.Minor >= 12 {
		digits = digits >> 3 * (1 - digits&3)
	}
	if max(digits, -digits) > longest {
		return value{}.named("a very large integer")
	}
	n, data := new(big.Int), p.bytes(object+24, uint64(4*max(digits, -digits)))
	for at := len(data) - 4; at >= 0; at -= 4 {
		n.Lsh(n, digitBits).Or(n, big.NewInt(int64(widen(data[at:at+4]))))
	}
	if digits < 0 {
		n.Neg(n)
	}
	if !n.IsInt64() {
		return value{}.named(n.String())
	}
	return integerValue(n.Int64())
}

// numpyTypes are NumPy's types, by their letters.
var numpyTypes = func() map[byte]*debuginfo.Entry {
	types := map[byte]*debuginfo.Entry{
		'?': debuginfo.BaseType("bool", encodedBoolean, 1),
		'f': debuginfo.BaseType("float32", encodedFloat, 4), 'd': debuginfo.BaseType("float64", encodedFloat, 8),
		'F': debuginfo.BaseType("complex64", encodedComplex, 8), 'D': debuginfo.BaseType("complex128", encodedComplex, 16),
	}
	for letter, size := range map[byte]int64{'b': 1, 'h': 2, 'i': 4, 'l': 8, 'q': 8} {
		types[letter] = debuginfo.BaseType(fmt.Sprint("int", 8*size), encodedSigned, size)
		types[letter-'a'+'A'] = debuginfo.BaseType(fmt.Sprint("uint", 8*size), encodedUnsigned, size)
	}
	return types
}()

func (p *python) ndarray(object uint64) (value, error) {
	const mostDimensions = 64
	letters := p.word(p.word(object+56) + 24) // the kind, the type and the byte order
	v := value{scope: p.Scope, kind: array, element: numpyTypes[byte(letters>>8)], place: place{address: p.word(object + pyPayload)}}
	if v.element == nil || byte(letters>>16) == '>' {
		return value{label: "numpy.ndarray"}.named("<an array of something other than plain numbers>"), p.err
	}
	for i := range min(uint64(uint32(p.word(object+24))), mostDimensions) {
		v.dimensions = append(v.dimensions, dimension{0, int64(p.word(p.word(object+32) + 8*i)), int64(p.word(p.word(object+40) + 8*i))})
	}
	if p.err == nil && v.dimensions == nil {
		return v.part(v.element, 0)
	}
	return v, p.err
}

// object returns the value of a Python object of a plain type, and names any other.
func (s *Scope) object(address uint64) (v value, err error) {
	p := &python{Scope: s}
	kind := p.typeOf(address)
	if kind == "cell" {
		if address = p.word(address + pyPayload); address == 0 {
			return v, errors.New("it has no value yet")
		}
		kind = p.typeOf(address)
	}
	count := int64(min(p.word(address+pySize), 1<<48))
	switch kind {
	case "NoneType":
		v, p.err = v.named("None"), nil
	case "bool":
		holds, _ := p.integer(address).truth()
		v = booleanValue(holds)
		v.words = map[bool]string{true: "True", false: "False"}[holds]
	case "int":
		v = p.integer(address)
	case "float":
		v = value{kind: floating, size: 8, place: place{data: p.bytes(address+pyPayload, 8)}}
	case "complex":
		v = value{kind: complexNumber, size: 16, place: place{data: p.bytes(address+pyPayload, 16)}}
	case "str":
		v = stringValue(s.hideSecrets(p.text(address)))
	case "bytes":
		v = stringValue(s.hideSecrets(string(p.bytes(address+32, uint64(count)))))
	case "list", "tuple":
		items := p.tupleItems(address)
		if kind == "list" {
			items = p.word(address + 24)
		}
		v = v.sequence(count, func(i int64) (value, error) {
			item, _ := s.word(items + 8*uint64(i)) // 0 is no object either
			return s.object(item)
		})
	case "set", "frozenset":
		var members []uint64
		for table := p.bytes(p.word(address+40), 16*(p.word(address+32)&(1<<32-1)+1)); len(table) > 0; table = table[16:] {
			if key, removed := widen(table[:8]), int64(widen(table[8:16])) == -1; key != 0 && !removed {
				members = append(members, key)
			}
		}
		v = v.sequence(int64(len(members)), func(i int64) (value, error) { return s.object(members[i]) })
	case "dict":
		entries := p.entries(address)
		v = v.mapping(int64(len(entries)), func(i int64) (value, value, error) {
			key, errKey := s.object(entries[i][0])
			if s.HideSecrets && s.isSecretName(keyName(key, errKey)) {
				return key, value{}, errSecret
			}
			mapped, err := s.object(entries[i][1])
			return key, mapped, errors.Join(errKey, err)
		})
	case "numpy.ndarray":
		return p.ndarray(address)
	default:
		v = v.named("<" + kind + " object>")
		v.attribute = func(name string) (value, error) { return s.attribute(address, name) }
		for _, t := range numpyTypes {
			if strings.TrimSuffix(kind, "_") == "numpy."+debuginfo.Name(t) {
				v, p.err = s.valueOf(t, 0, p.bytes(address+pyPayload, 16))
			}
		}
	}
	v.label = kind
	return v, p.err
}
