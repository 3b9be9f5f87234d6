package eval

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"math"
)

const (
	// mostVisited bounds the parts that are read one by one. Arrays of numbers are not.
	mostVisited = 1 << 21
	deepest     = 24
)

// digester hashes values, without their addresses and their padding.
type digester struct {
	hash.Hash
	visited int64
	partial bool
	// tally, if set, is for the outermost value.
	tally *tally
}

func newDigester() *digester { return &digester{Hash: sha256.New()} }

// take returns the digest so far, and starts another.
func (d *digester) take() string {
	defer d.Reset()
	return hex.EncodeToString(d.Sum(nil)[:12])
}

func (d *digester) words(text string) { _, _ = io.WriteString(d, text+"\x00") }

func (d *digester) add(v value, err error, depth int) {
	if d.visited++; depth > deepest {
		d.partial = true
		return
	}
	if err == nil {
		v, err = v.contents()
	}
	switch {
	case err != nil:
	case v.kind == record, v.kind == array, v.kind == collection:
		count := v.parts().count
		d.words(fmt.Sprint(count))
		err = d.addParts(v, 0, count, depth)
	case v.kind == pointer:
		address, _ := v.integer()
		d.words(fmt.Sprint(address != 0))
		if first, ok := v.firstCharacter(); ok {
			text, whole, _ := first.upToZero(mostVisited)
			d.words(text)
			d.partial = d.partial || !whole
		}
	case v.kind == fixedString:
		for at := int64(0); at < v.size && err == nil; at += 1 << 16 {
			var data []byte
			data, err = v.bytes(at, min(1<<16, v.size-at))
			d.Write(data)
		}
	case (v.isInteger() || v.kind == floating) && v.size <= 8:
		var data []byte
		data, err = v.bytes(0, v.size)
		d.Write(data)
	default:
		d.words((&printer{budget: 1}).nested(v, nil))
	}
	if err != nil {
		d.words("unreadable")
	}
}

// addParts adds a value's parts from one index up to another.
func (d *digester) addParts(v value, from, to int64, depth int) error {
	if a, ok := v.numbers(); ok && (a.first.size <= 8 || a.first.size == 16) {
		var xs []float64
		return a.chunks(from, to, func(first int64, data []byte) error {
			if d.tally != nil && depth == 0 {
				d.tally.add(first, data)
			}
			if a.first.kind != floating || a.first.size <= 8 || !isExtended(a.first.entry) {
				d.Write(data)
				return nil
			}
			xs = a.decode(xs[:0], data) // six of the bytes are padding
			for i, x := range xs {
				d.Write(binary.LittleEndian.AppendUint64(data[16*i:16*i+8:16*i+8], math.Float64bits(x)))
			}
			return nil
		})
	}
	if v.kind == array && from < to { // a vector that is not yet set up may claim any length
		if err := v.read(make([]byte, 1), v.offsetOf(to-1)); err != nil {
			return err
		}
	}
	all := v.parts()
	for i := from; i < to; i++ {
		if d.visited > mostVisited {
			d.partial = true
			break
		}
		name, part, err := all.at(i)
		if err != nil && v.kind == collection { // nothing after a broken link can be read
			return err
		}
		if all.keyed {
			d.words(name)
		}
		d.add(part, err, depth+1)
	}
	return nil
}
