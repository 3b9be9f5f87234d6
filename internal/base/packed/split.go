package packed

import (
	"reflect"
	"time"
	"unsafe"
)

// Sets is the number of sets that columns can be divided into.
const Sets = 4

// Field names a field of a struct.
type Field struct {
	Of   reflect.Type
	Name string
}

// Column says how a field is kept apart. It must be a string, a time or a number of
// 64 bits. A value that is zero or negative stays in the shape.
type Column struct {
	// Set is below Sets. Strings have a set of their own.
	Set int
	// Index is set for a number of which zero is a value like any other.
	Index bool
}

// Columns are the fields to keep apart.
type Columns map[Field]Column

// Row is a value, taken apart.
type Row struct {
	// Shape is all of it but its columns.
	Shape   []byte
	Numbers [Sets][]int64
	Texts   []string

	recent [recentPlaces]span
}

// Slots are the places in a value for the Numbers and Texts of a Row.
type Slots struct {
	Numbers [Sets][]*int64
	Texts   []*string

	times []*timeSlot
}

type timeSlot struct {
	nanos int64
	to    *time.Time
}

// SetTimes turns the numbers that were stored for times into those times.
func (s *Slots) SetTimes() {
	for _, t := range s.times {
		*t.to = time.Unix(0, t.nanos).UTC()
	}
}

// Splitter takes values of one type apart.
type Splitter[T any] struct{ form func() form }

// SplitterFor is For, with columns.
func SplitterFor[T any](columns Columns) Splitter[T] {
	return Splitter[T]{lazyForm[T](columns)}
}

// Split makes row that of a value, in the memory that row has.
func (s Splitter[T]) Split(value *T, row *Row) {
	row.Shape, row.Texts, row.recent = row.Shape[:0], row.Texts[:0], [recentPlaces]span{}
	for set := range row.Numbers {
		row.Numbers[set] = row.Numbers[set][:0]
	}
	s.form().write(row, unsafe.Pointer(value))
}

// Blank returns a value of the given shape, and the places for its columns.
func (s Splitter[T]) Blank(shape string) (*T, Slots, error) {
	r := reader{data: shape}
	value, err := read[T](s.form(), &r)
	return value, r.slots, err
}

// form returns that of a field which is kept apart.
func (c Column) form(t reflect.Type) form {
	switch {
	case t.Kind() == reflect.String:
		return form{
			write: func(w *Row, p unsafe.Pointer) { w.Texts = append(w.Texts, *(*string)(p)) },
			read:  func(r *reader, p unsafe.Pointer) { r.slots.Texts = append(r.slots.Texts, (*string)(p)) },
		}
	case t == timeType:
		return c.timeForm()
	case t.Kind() != reflect.Int && t.Kind() != reflect.Int64 && t.Kind() != reflect.Uint64:
		panic("cannot keep apart a field of type " + t.String())
	}
	// The shape has a negative number itself, and 0 for any other.
	return form{
		write: func(w *Row, p unsafe.Pointer) {
			n := *(*int64)(p)
			w.signed(min(n, 0))
			if n >= 0 {
				w.Numbers[c.Set] = append(w.Numbers[c.Set], n)
			}
		},
		read: func(r *reader, p unsafe.Pointer) {
			n := (*int64)(p)
			if *n = r.signed(); *n == 0 {
				r.slots.Numbers[c.Set] = append(r.slots.Numbers[c.Set], n)
			}
		},
	}
}

// timeForm leaves in the shape a time whose nanoseconds no number can hold.
func (c Column) timeForm() form {
	return form{
		write: func(w *Row, p unsafe.Pointer) {
			t := (*time.Time)(p)
			fits := time.Unix(0, t.UnixNano()).Equal(*t)
			if w.flag(fits); fits {
				w.Numbers[c.Set] = append(w.Numbers[c.Set], t.UnixNano())
			} else {
				timeForm.write(w, p)
			}
		},
		read: func(r *reader, p unsafe.Pointer) {
			if r.unsigned() == 0 {
				timeForm.read(r, p)
				return
			}
			slot := &timeSlot{to: (*time.Time)(p)}
			r.slots.times, r.slots.Numbers[c.Set] = append(r.slots.times, slot), append(r.slots.Numbers[c.Set], &slot.nanos)
		},
	}
}
