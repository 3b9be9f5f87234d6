// Package packed is the form in which parts of a snapshot travel between
// agents. Both ends are the same binary, so it names no field or type.
//
// It is here for what gob, JSON and protobuf lack: equal strings are sent once
// and share their memory afterwards, an empty list stays different from an
// unknown one, and a process that has just started pays nearly nothing for its
// first message.
//
// A number is a varint. A struct is a mask of its fields that are not zero, and
// then those. A list or map is its length and then its elements. A string is
// its number among the earlier ones, or 0 and then its length and bytes.
package packed

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// Codec packs and unpacks values of one type.
type Codec[T any] struct{ form form }

// For returns the codec of a type. It panics if T holds a kind that a snapshot
// does not, such as a float or a list of lists.
func For[T any]() Codec[T] { return Codec[T]{formOf(reflect.TypeFor[T]())} }

// Pack returns the values in packed form.
func (c Codec[T]) Pack(values []T) []byte {
	const usualSize = 256 // of a rank
	w := writer{data: make([]byte, 0, usualSize*len(values)), strings: map[string]uint64{}}
	for i := range values {
		c.form.write(&w, reflect.ValueOf(&values[i]).Elem())
	}
	return w.data
}

// Unpack fills values, which are zero, from data that holds as many.
func (c Codec[T]) Unpack(data []byte, values []T) error {
	r := reader{data: data}
	for i := range values {
		c.form.read(&r, reflect.ValueOf(&values[i]).Elem())
	}
	if r.damaged || len(r.data) > 0 {
		return errors.New("an agent's answer is damaged")
	}
	return nil
}

// form is how the values of one type are written and read. A nil pointer, list
// or map has no form of its own: it is a field that the mask leaves out.
type form struct {
	write func(*writer, reflect.Value)
	read  func(*reader, reflect.Value)
}

func formOf(t reflect.Type) form {
	switch t.Kind() {
	case reflect.Bool:
		return form{
			func(w *writer, v reflect.Value) { w.flag(v.Bool()) },
			func(r *reader, v reflect.Value) { v.SetBool(r.unsigned() != 0) },
		}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return form{
			func(w *writer, v reflect.Value) { w.signed(v.Int()) },
			func(r *reader, v reflect.Value) { v.SetInt(r.signed()) },
		}
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return form{
			func(w *writer, v reflect.Value) { w.unsigned(v.Uint()) },
			func(r *reader, v reflect.Value) { v.SetUint(r.unsigned()) },
		}
	case reflect.String:
		return form{
			func(w *writer, v reflect.Value) { w.string(v.String()) },
			func(r *reader, v reflect.Value) { v.SetString(r.string()) },
		}
	case reflect.Pointer:
		return pointerForm(t.Elem())
	case reflect.Slice:
		return listForm(t)
	case reflect.Map:
		return mapForm(t)
	case reflect.Struct:
		if t == reflect.TypeFor[time.Time]() {
			return timeForm
		}
		if !t.Field(0).IsExported() && reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()) {
			return textForm
		}
		return structForm(t)
	}
	panic(fmt.Sprint("cannot pack ", t))
}

// elementForm is formOf for a value that has no mask to say that it is nil.
func elementForm(t reflect.Type) form {
	if k := t.Kind(); k == reflect.Pointer || k == reflect.Slice || k == reflect.Map {
		panic(fmt.Sprint("cannot pack elements of type ", t))
	}
	return formOf(t)
}

func pointerForm(to reflect.Type) form {
	element := elementForm(to)
	return form{
		func(w *writer, v reflect.Value) { element.write(w, v.Elem()) },
		func(r *reader, v reflect.Value) {
			v.Set(reflect.New(to))
			element.read(r, v.Elem())
		},
	}
}

func listForm(t reflect.Type) form {
	element, empty := elementForm(t.Elem()), reflect.MakeSlice(t, 0, 0)
	return form{
		func(w *writer, v reflect.Value) {
			w.unsigned(uint64(v.Len()))
			for i := range v.Len() {
				element.write(w, v.Index(i))
			}
		},
		func(r *reader, v reflect.Value) {
			n := r.length()
			v.Set(empty)
			v.Grow(n)
			v.SetLen(n)
			for i := range n {
				element.read(r, v.Index(i))
			}
		},
	}
}

func mapForm(t reflect.Type) form {
	key, element := elementForm(t.Key()), elementForm(t.Elem())
	return form{
		func(w *writer, v reflect.Value) {
			w.unsigned(uint64(v.Len()))
			for k, e := range v.Seq2() {
				key.write(w, k)
				element.write(w, e)
			}
		},
		func(r *reader, v reflect.Value) {
			v.Set(reflect.MakeMap(t))
			for range r.length() {
				k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
				key.read(r, k)
				element.read(r, e)
				v.SetMapIndex(k, e)
			}
		},
	}
}

func structForm(t reflect.Type) form {
	fields := make([]form, t.NumField())
	for i := range fields {
		if !t.Field(i).IsExported() {
			panic(fmt.Sprint("cannot pack field ", t.Field(i).Name, " of ", t))
		}
		fields[i] = formOf(t.Field(i).Type)
	}
	blank := make([]byte, (len(fields)+7)/8)
	return form{
		func(w *writer, v reflect.Value) {
			mask := len(w.data)
			w.data = append(w.data, blank...)
			for i := range fields {
				if field := v.Field(i); !field.IsZero() {
					w.data[mask+i/8] |= 1 << (i % 8)
					fields[i].write(w, field)
				}
			}
		},
		func(r *reader, v reflect.Value) {
			mask := r.bytes(len(blank))
			for i := range min(len(fields), 8*len(mask)) {
				if mask[i/8]&(1<<(i%8)) != 0 {
					fields[i].read(r, v.Field(i))
				}
			}
		},
	}
}

// timeForm keeps the instant, in UTC.
var timeForm = form{
	func(w *writer, v reflect.Value) {
		t := v.Addr().Interface().(*time.Time)
		w.signed(t.Unix())
		w.signed(int64(t.Nanosecond()))
	},
	func(r *reader, v reflect.Value) {
		*v.Addr().Interface().(*time.Time) = time.Unix(r.signed(), r.signed()).UTC()
	},
}

// textual is a type with hidden fields, such as a rank set.
type textual interface {
	fmt.Stringer
	encoding.TextUnmarshaler
}

var textForm = form{
	func(w *writer, v reflect.Value) { w.string(v.Addr().Interface().(textual).String()) },
	func(r *reader, v reflect.Value) {
		if v.Addr().Interface().(textual).UnmarshalText([]byte(r.string())) != nil {
			r.fail()
		}
	},
}
