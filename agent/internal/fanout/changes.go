package fanout

import (
	"unsafe"

	"github.com/pdbg/pdbg/agent/internal/wire"
	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/internal/classes"
)

// This file lets a look send only what has changed since the one before.

// answers is what nodes sent of their ranks in one look. Both ends keep the last.
type answers struct {
	// look is the look's number, or 0 before the first.
	look    uint64
	classes map[answerKey][]classes.Packed
}

type answerKey struct {
	job, host string
	first     int32
}

func newAnswers(look uint64) *answers { return &answers{look, map[answerKey][]classes.Packed{}} }

func keyOf(job string, ranks *wire.Ranks) answerKey { return answerKey{job, ranks.Host, ranks.First} }

const partsOfClass = len(classes.Packed{}.Parts)

// changes encodes classes without the parts that the earlier ones have too.
func changes(earlier, now []classes.Packed) (encoded []*wire.Class) {
	sent := map[string]uint32{}
	for i := range earlier {
		for k, part := range earlier[i].Parts {
			sent[part] = uint32(i*partsOfClass + k + 1)
		}
	}
	for _, class := range now {
		c := &wire.Class{Size: uint32(class.Size), Parts: make([][]byte, partsOfClass), Repeats: make([]uint32, partsOfClass)}
		for k, part := range class.Parts {
			if c.Repeats[k] = sent[part]; c.Repeats[k] == 0 {
				c.Parts[k] = unsafe.Slice(unsafe.StringData(part), len(part)) // it is only read
			}
		}
		encoded = append(encoded, c)
	}
	return encoded
}

// restore undoes changes. What has not changed shares its memory with the earlier classes, and the rest takes over that of encoded.
func restore(earlier []classes.Packed, encoded []*wire.Class) ([]classes.Packed, error) {
	now := make([]classes.Packed, len(encoded))
	for i, c := range encoded {
		if len(c.Parts) != partsOfClass || len(c.Repeats) != partsOfClass {
			return nil, packed.ErrDamaged
		}
		now[i].Size = int(c.Size)
		for k, number := range c.Repeats {
			switch at := int(number) - 1; {
			case at < 0:
				now[i].Parts[k] = unsafe.String(unsafe.SliceData(c.Parts[k]), len(c.Parts[k]))
			case at < len(earlier)*partsOfClass:
				now[i].Parts[k] = earlier[at/partsOfClass].Parts[at%partsOfClass]
			default:
				return nil, packed.ErrDamaged
			}
		}
	}
	return now, nil
}
