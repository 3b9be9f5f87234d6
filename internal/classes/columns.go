package classes

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/pdbg/pdbg/internal/base/packed"
	"github.com/pdbg/pdbg/snapshot"
)

// The sets of columns. Each is sent again only if it has changed.
const (
	// steady ones are the same at each look at a rank that stands still.
	steady = iota
	changing
	// traffic is the counts in a trace's ledger, which DropLedgers takes away whole.
	traffic
	// history is the rank's memory use, which most readers skip.
	history
)

// splitter keeps apart the fields in which the ranks of a class may differ. They are still
// alike in which of those are zero or empty, and in the negative ones.
var splitter = func() packed.Splitter[snapshot.Rank] {
	columns := packed.Columns{}
	keep := func(of any, column packed.Column, names ...string) {
		for _, name := range names {
			columns[packed.Field{Of: reflect.TypeOf(of), Name: name}] = column
		}
	}
	amount, index := packed.Column{Set: steady}, packed.Column{Set: steady, Index: true}
	keep(snapshot.Rank{}, index, "Rank")
	keep(snapshot.Rank{}, amount, "Host", "PID", "Progress", "LaterProgress")
	keep(snapshot.World{}, index, "Rank")
	keep(snapshot.Group{}, index, "Rank")
	keep(snapshot.Thread{}, amount, "ID")
	keep(snapshot.Op{}, index, "Peer", "Tag")
	keep(snapshot.Op{}, amount, "Bytes", "Count", "AwaitedBy", "Buffer", "Request")
	keep(snapshot.Collective{}, amount, "AwaitedBy")
	keep(snapshot.Event{}, amount, "Thread")
	keep(snapshot.Traffic{}, packed.Column{Set: traffic, Index: true}, "Peer", "Tag")
	keep(snapshot.Traffic{}, packed.Column{Set: traffic}, "Messages", "Bytes")
	keep(snapshot.Op{}, packed.Column{Set: changing}, "AgeMillis")
	keep(snapshot.Posting{}, packed.Column{Set: changing}, "AgeMillis")
	keep(snapshot.Rank{}, packed.Column{Set: changing}, "PausedMicros")
	keep(snapshot.Thread{}, packed.Column{Set: changing}, "CPUMicros", "Sleeps", "Turns", "SleepMillis")
	keep(snapshot.Thread{}, packed.Column{Set: changing, Index: true}, "Stack")
	keep(snapshot.Attempt{}, packed.Column{Set: changing}, "To", "Tries")
	keep(snapshot.Limit{}, packed.Column{Set: changing}, "Used", "File", "Count")
	keep(snapshot.MemorySample{}, packed.Column{Set: history}, "Time", "RSS", "Peak", "Size", "Data")
	return packed.SplitterFor[snapshot.Rank](columns)
}()

// A column of numbers is a byte, a base, and then a few bytes for each rank, which add
// to the base. The byte has the number of those, and byRank if the rank's own number
// adds too. So a tag that all share, or the peer r+1, takes no room for each rank.
const (
	widthMask = 0x0f
	byRank    = 0x10
)

// appendNumbers adds the column that has every stride-th of the values.
func appendNumbers(data []byte, values []int64, stride int, ranks []int64) []byte {
	low, high := values[0], values[0]
	lowOffset, highOffset := low-ranks[0], low-ranks[0]
	for row, rank := range ranks {
		v := values[row*stride]
		low, high, lowOffset, highOffset = min(low, v), max(high, v), min(lowOffset, v-rank), max(highOffset, v-rank)
	}
	spread, slope := uint64(high-low), int64(0)
	if offsets := uint64(highOffset - lowOffset); offsets < spread {
		low, spread, slope = lowOffset, offsets, 1
	}
	width := (bits.Len64(spread) + 7) / 8
	data = binary.AppendVarint(append(data, byte(width)|byte(slope)*byRank), low)
	for row := 0; width > 0 && row < len(ranks); row++ {
		data = binary.LittleEndian.AppendUint64(data, uint64(values[row*stride]-slope*ranks[row]-low))
		data = data[:len(data)-8+width]
	}
	return data
}

// A column of strings is the number of bytes that each has room for, whether there is just
// one for all ranks, the column of their lengths, and then the strings. lengths is room for those.
func appendTexts(data []byte, texts []string, stride int, ranks, lengths []int64) []byte {
	room, same := 0, byte(1)
	for row := range ranks {
		text := texts[row*stride]
		lengths[row], room = int64(len(text)), max(room, len(text))
		if text != texts[0] {
			same = 0
		}
	}
	data = appendNumbers(append(binary.AppendUvarint(data, uint64(room)), same), lengths, 1, ranks)
	if same == 1 {
		return append(data, texts[0]...)
	}
	for row := range ranks {
		data = append(append(data, texts[row*stride]...), make([]byte, room-len(texts[row*stride]))...)
	}
	return data
}

// numbers is a column of numbers, as it is read.
type numbers struct {
	base, slope int64
	width       int
	own         string
}

func (c *numbers) isConstant() bool { return c.width == 0 && c.slope == 0 }

func (c *numbers) at(row int, rank int64) int64 {
	value, own := c.base+c.slope*rank, c.own[row*c.width:][:c.width]
	for i := range len(own) {
		value += int64(own[i]) << (8 * i & 63)
	}
	return value
}

// texts is a column of strings, as it is read. stride is 0 if all ranks have the same.
type texts struct {
	lengths      numbers
	room, stride int
	all          string
}

func (c *texts) at(row int, rank int64) string {
	return c.all[row*c.stride:][:min(uint64(c.lengths.at(row, rank)), uint64(c.room))]
}

// parser takes columns from the front of data. It gives empty ones once it has met damage.
type parser struct {
	data    string
	rows    int
	damaged bool
}

func (p *parser) take(n int) (taken string) {
	if n < 0 || n > len(p.data) {
		p.data, p.damaged = "", true
		return ""
	}
	taken, p.data = p.data[:n], p.data[n:]
	return taken
}

func (p *parser) rest() []byte { return unsafe.Slice(unsafe.StringData(p.data), len(p.data)) }

func (p *parser) numbers() numbers {
	head := p.take(1)
	if head == "" {
		return numbers{}
	}
	base, size := binary.Varint(p.rest())
	p.take(cmp.Or(size, -1))
	c := numbers{base: base, width: int(head[0] & widthMask), slope: int64(head[0] / byRank)}
	if c.own = p.take(c.width * p.rows); p.damaged {
		return numbers{}
	}
	return c
}

func (p *parser) texts() texts {
	wanted, size := binary.Uvarint(p.rest())
	p.take(cmp.Or(size, -1))
	room := int(min(wanted, math.MaxInt32))
	same := p.take(1) == "\x01"
	c := texts{lengths: p.numbers(), room: room}
	if !same {
		c.stride = room
	}
	if c.all = p.take(room + c.stride*(p.rows-1)); p.damaged {
		return texts{}
	}
	return c
}
