package eval

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
)

func complexValue(z complex128) value {
	v := floatValue(real(z))
	v.kind, v.size, v.data = complexNumber, 16, binary.LittleEndian.AppendUint64(v.data, math.Float64bits(imag(z)))
	return v
}

// complex returns any number as a complex one.
func (v value) complex() (complex128, error) {
	if v.kind != complexNumber {
		x, err := v.float()
		return complex(x, 0), err
	}
	data, err := v.bytes(0, v.size)
	if err != nil {
		return 0, err
	}
	re, errRe := decodeFloat(data[:v.size/2], v.entry)
	im, errIm := decodeFloat(data[v.size/2:], v.entry)
	return complex(re, im), errors.Join(errRe, errIm)
}

// half returns the real or the imaginary part of a complex number, in its place.
func (v value) half(imaginary bool) value {
	v.kind, v.size, v.declared = floating, v.size/2, nil
	if imaginary {
		v.place = v.from(v.size)
	}
	return v
}

func applyToComplex(operator string, a, b value) (value, error) {
	x, errX := a.complex()
	y, errY := b.complex()
	if err := errors.Join(errX, errY); err != nil {
		return value{}, err
	}
	switch operator {
	case "+":
		return complexValue(x + y), nil
	case "-":
		return complexValue(x - y), nil
	case "*":
		return complexValue(x * y), nil
	case "/":
		return complexValue(x / y), nil
	case "**":
		if n, err := b.integer(); err == nil && n >= 0 {
			return complexValue(power(x, n)), nil
		}
		return complexValue(cmplx.Pow(x, y)), nil
	case "==", "!=":
		return booleanValue((x == y) == (operator == "==")), nil
	}
	return value{}, fmt.Errorf("complex numbers have no %s; take abs, real or aimag first", operator)
}

func power[T int64 | complex128](x T, n int64) T {
	result := T(1)
	for ; n > 0; x, n = x*x, n/2 {
		if n%2 == 1 {
			result *= x
		}
	}
	return result
}

func conjugated(a []value) (value, error) {
	if a[0].kind != complexNumber {
		return a[0], nil
	}
	z, err := a[0].complex()
	return complexValue(cmplx.Conj(z)), err
}
