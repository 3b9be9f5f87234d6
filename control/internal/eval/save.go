package eval

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// save writes an array to a file, in the format that its name ends in.
func (v value) save(path string) error {
	a, ok := v.numbers()
	if !ok {
		_, err := v.reals()
		return err
	}
	write := map[string]func(*bufio.Writer) error{".npy": a.writeNumPy, ".csv": a.writeCSV}[filepath.Ext(path)]
	if write == nil {
		return errors.New("the file's name must end in .npy or .csv")
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file) // it keeps its first error for Flush
	if err = errors.Join(write(out), out.Flush(), file.Close()); err != nil {
		_ = os.Remove(path) // the first error says more
	}
	return err
}

func (a numbers) writeNumPy(out *bufio.Writer) error {
	element, err := a.numpyType()
	if err != nil {
		return err
	}
	shape, order := "", "False"
	for _, d := range a.dimensions {
		shape += fmt.Sprint(d.count, ",")
	}
	if a.fortran() {
		order = "True"
	}
	const magic, alignment = "\x93NUMPY\x01\x00", 64
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s)}", element, order, shape)
	header += strings.Repeat(" ", alignment-1-(len(magic)+2+len(header))%alignment) + "\n"
	_, _ = out.Write(append(binary.LittleEndian.AppendUint16([]byte(magic), uint16(len(header))), header...))
	return a.chunks(0, a.length(), func(_ int64, data []byte) error {
		_, err := out.Write(data)
		return err
	})
}

// writeCSV writes a line for each element of a vector, or else for each run of the
// last subscript, as NumPy would.
func (a numbers) writeCSV(out *bufio.Writer) error {
	if a.first.kind == complexNumber {
		return errors.New("complex numbers can be saved only as .npy")
	}
	perLine := int64(1)
	if n := len(a.dimensions); n > 1 {
		perLine = a.dimensions[n-1].count
	}
	if a.fortran() { // the same elements, with the last subscript varying fastest
		a.scope = &Scope{Memory: a.scope.Memory, computed: a.scope.computed}
	}
	element := a.first
	if element.kind != floating && element.isSigned() {
		element.kind = signed
	} else if element.kind != floating {
		element.kind = unsigned
	}
	element.declared = nil
	return a.chunks(0, a.length(), func(i int64, data []byte) (err error) {
		for ; len(data) > 0 && err == nil; data = data[element.size:] {
			element.data, i = data, i+1
			separator := ","
			if i%perLine == 0 {
				separator = "\n"
			}
			_, err = out.WriteString((&printer{budget: 1}).nested(element, nil) + separator)
		}
		return err
	})
}
