package packed

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// form is how the values of one type are written and read, by their addresses. A nil
// pointer, list or map has no form of its own: it is a field that the mask leaves out.
type form struct {
	write func(*Row, unsafe.Pointer)
	read  func(*reader, unsafe.Pointer)
}

var timeType = reflect.TypeFor[time.Time]()

func (c Columns) formOf(t reflect.Type) form {
	switch t.Kind() {
	case reflect.Bool:
		return form{
			func(w *Row, p unsafe.Pointer) { w.flag(*(*bool)(p)) },
			func(r *reader, p unsafe.Pointer) { *(*bool)(p) = r.unsigned() != 0 },
		}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return numberForm[int64]()
	case reflect.Int32, reflect.Uint32:
		return numberForm[int32]()
	case reflect.String:
		return form{
			func(w *Row, p unsafe.Pointer) { w.string(*(*string)(p)) },
			func(r *reader, p unsafe.Pointer) { *(*string)(p) = r.string() },
		}
	case reflect.Pointer:
		return c.pointerForm(t.Elem())
	case reflect.Slice:
		return c.listForm(t)
	case reflect.Map:
		return c.mapForm(t)
	case reflect.Struct:
		if t == timeType {
			return timeForm
		}
		if !t.Field(0).IsExported() && reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()) {
			return textForm(t)
		}
		return c.structForm(t)
	}
	panic(fmt.Sprint("cannot pack ", t))
}

func numberForm[N int32 | int64]() form {
	return form{
		func(w *Row, p unsafe.Pointer) { w.signed(int64(*(*N)(p))) },
		func(r *reader, p unsafe.Pointer) { *(*N)(p) = N(r.signed()) },
	}
}

// elementForm is formOf for a value that has no mask to say that it is nil.
func (c Columns) elementForm(t reflect.Type) form {
	if k := t.Kind(); k == reflect.Pointer || k == reflect.Slice || k == reflect.Map {
		panic(fmt.Sprint("cannot pack elements of type ", t))
	}
	return c.formOf(t)
}

func (c Columns) pointerForm(to reflect.Type) form {
	element := c.elementForm(to)
	return form{
		func(w *Row, p unsafe.Pointer) { element.write(w, *(*unsafe.Pointer)(p)) },
		func(r *reader, p unsafe.Pointer) {
			value := reflect.New(to).UnsafePointer()
			*(*unsafe.Pointer)(p) = value
			element.read(r, value)
		},
	}
}

// list is how Go keeps a slice.
type list struct {
	first            unsafe.Pointer
	length, capacity int
}

func (c Columns) listForm(t reflect.Type) form {
	element, size, empty := c.elementForm(t.Elem()), int(t.Elem().Size()), reflect.MakeSlice(t, 0, 0)
	return form{
		func(w *Row, p unsafe.Pointer) {
			l := (*list)(p)
			w.unsigned(uint64(l.length))
			for i := range l.length {
				element.write(w, unsafe.Add(l.first, i*size))
			}
		},
		func(r *reader, p unsafe.Pointer) {
			n, v := r.length(), reflect.NewAt(t, p).Elem()
			v.Set(empty)
			v.Grow(n)
			v.SetLen(n)
			for i := range n {
				element.read(r, unsafe.Add(v.UnsafePointer(), i*size))
			}
		},
	}
}

// mapForm keeps no column apart, as the elements of a map have no lasting address.
func (Columns) mapForm(t reflect.Type) form {
	key, element := Columns(nil).elementForm(t.Key()), Columns(nil).elementForm(t.Elem())
	return form{
		func(w *Row, p unsafe.Pointer) {
			v, k, e := reflect.NewAt(t, p).Elem(), reflect.New(t.Key()), reflect.New(t.Elem())
			w.unsigned(uint64(v.Len()))
			keys := v.MapKeys()
			if t.Key().Kind() == reflect.String { // so that equal maps pack alike
				slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
			}
			for _, each := range keys {
				k.Elem().Set(each)
				e.Elem().Set(v.MapIndex(each))
				key.write(w, k.UnsafePointer())
				element.write(w, e.UnsafePointer())
			}
		},
		func(r *reader, p unsafe.Pointer) {
			v := reflect.NewAt(t, p).Elem()
			v.Set(reflect.MakeMap(t))
			for range r.length() {
				k, e := reflect.New(t.Key()), reflect.New(t.Elem())
				key.read(r, k.UnsafePointer())
				element.read(r, e.UnsafePointer())
				v.SetMapIndex(k.Elem(), e.Elem())
			}
		},
	}
}

// member is a field of a struct. It counts as zero if some bytes of it are, at the offset test.
type member struct {
	form
	offset, test, testSize uintptr
}

func (c Columns) memberOf(t reflect.Type, field reflect.StructField) member {
	m := member{offset: field.Offset, test: field.Offset, testSize: field.Type.Size()}
	switch field.Type.Kind() {
	case reflect.String:
		m.test, m.testSize = m.offset+wordSize, wordSize // its length
	case reflect.Slice:
		m.testSize = wordSize
	}
	column, apart := c[Field{t, field.Name}]
	if !apart {
		m.form = c.formOf(field.Type)
		return m
	}
	if m.form = column.form(field.Type); column.Index {
		m.testSize = 0
	}
	return m
}

const wordSize = 8

func (m *member) isZero(of unsafe.Pointer) bool {
	p := unsafe.Add(of, m.test)
	if m.testSize == wordSize {
		return *(*uint64)(p) == 0
	}
	if m.testSize == 1 {
		return *(*byte)(p) == 0
	}
	for _, b := range unsafe.Slice((*byte)(p), m.testSize) {
		if b != 0 {
			return false
		}
	}
	return m.testSize > 0
}

// structForm leaves out interfaces: a job's classes travel by themselves.
func (c Columns) structForm(t reflect.Type) form {
	var members []member
	for field := range t.Fields() {
		if !field.IsExported() {
			panic(fmt.Sprint("cannot pack field ", field.Name, " of ", t))
		}
		if field.Type.Kind() != reflect.Interface {
			members = append(members, c.memberOf(t, field))
		}
	}
	blank := make([]byte, (len(members)+7)/8)
	return form{
		func(w *Row, p unsafe.Pointer) {
			mask := len(w.Shape)
			w.Shape = append(w.Shape, blank...)
			for i := range members {
				if m := &members[i]; !m.isZero(p) {
					w.Shape[mask+i/8] |= 1 << (i % 8)
					m.write(w, unsafe.Add(p, m.offset))
				}
			}
		},
		func(r *reader, p unsafe.Pointer) {
			mask := r.bytes(len(blank))
			for i := range min(len(members), 8*len(mask)) {
				if mask[i/8]&(1<<(i%8)) != 0 {
					members[i].read(r, unsafe.Add(p, members[i].offset))
				}
			}
		},
	}
}

// timeForm keeps the instant, in UTC.
var timeForm = form{
	func(w *Row, p unsafe.Pointer) {
		t := (*time.Time)(p)
		w.signed(t.Unix())
		w.signed(int64(t.Nanosecond()))
	},
	func(r *reader, p unsafe.Pointer) { *(*time.Time)(p) = time.Unix(r.signed(), r.signed()).UTC() },
}

// textual is a type with hidden fields, such as a rank set.
type textual interface {
	fmt.Stringer
	encoding.TextUnmarshaler
}

func textForm(t reflect.Type) form {
	at := func(p unsafe.Pointer) textual { return reflect.NewAt(t, p).Interface().(textual) }
	return form{
		func(w *Row, p unsafe.Pointer) { w.string(at(p).String()) },
		func(r *reader, p unsafe.Pointer) {
			if at(p).UnmarshalText([]byte(r.string())) != nil {
				r.fail()
			}
		},
	}
}
