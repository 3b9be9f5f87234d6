package eval

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// combine returns the expression that applies a binary operator.
func combine(operator string, left, right expression) expression {
	return then(left, func(a value) (value, error) {
		if isLogical(operator) && !a.isWhole() {
			if holds, err := a.truth(); err != nil || holds == (operator == "||") {
				return booleanValue(holds), err
			}
			a = booleanValue(operator == "&&")
		}
		return then(right, func(b value) (value, error) {
			if operator == "@" || (isLogical(operator) && !a.isWhole() && !b.isWhole()) {
				return apply(operator, a, b)
			}
			return elemental(func(v []value) (value, error) { return apply(operator, v[0], v[1]) }, a, b)
		})()
	})
}

func isLogical(operator string) bool { return operator == "&&" || operator == "||" }

// negate is the logical not.
func negate(e expression) expression {
	not := func(v []value) (value, error) {
		holds, err := v[0].truth()
		return booleanValue(!holds), err
	}
	return then(e, func(v value) (value, error) {
		if v.isWhole() {
			return elemental(not, v)
		}
		return not([]value{v})
	})
}

func (v value) addressOf() (value, error) {
	if !v.inMemory() {
		return value{}, errors.New("that is not in memory")
	}
	if v.kind == array {
		return v.pointerTo(v.element, v.address), nil
	}
	return v.pointerTo(v.declared, v.address), nil
}

func apply(operator string, a, b value) (value, error) {
	if isLogical(operator) {
		x, errX := a.truth()
		y, errY := b.truth()
		return booleanValue((x && y) || (operator == "||" && (x || y))), cmp.Or(errX, errY)
	}
	if a.kind == complexNumber || b.kind == complexNumber {
		return applyToComplex(operator, a, b)
	}
	if a.isSmartPointer() {
		return then(a.rawPointer, func(a value) (value, error) { return apply(operator, a, b) })()
	}
	if b.kind == fixedString && (operator == "==" || operator == "!=") {
		if a.kind == pointer {
			first, err := a.dereference()
			if err != nil {
				return a, err
			}
			text, _, err := first.upToZero(b.size + 1)
			return booleanValue((text == string(b.data)) == (operator == "==")), err
		}
		return booleanValue((keyName(a, nil) == keyName(b, nil)) == (operator == "==")), nil
	}
	moves := (a.kind == pointer || a.kind == array) && b.kind != pointer && (operator == "+" || operator == "-")
	if operator == "@" || moves {
		return applyToAddress(operator, a, b)
	}
	if !a.isInteger() || !b.isInteger() {
		x, errX := a.float()
		y, errY := b.float()
		if err := cmp.Or(errX, errY); err != nil {
			return value{}, err
		}
		switch operator {
		case "**":
			return floatValue(math.Pow(x, y)), nil
		case "mod":
			return floatValue(math.Mod(x, y)), nil
		}
		return arithmetic(operator, x, y, floatValue)
	}
	x, errX := a.integer()
	y, errY := b.integer()
	if err := cmp.Or(errX, errY); err != nil {
		return value{}, err
	}
	switch {
	case y == 0 && (operator == "/" || operator == "%" || operator == "mod"):
		return value{}, errors.New("division by zero")
	case a.kind == pointer && operator == "-":
		elements, err := a.run(0)
		if err != nil {
			return value{}, err
		}
		return integerValue((x - y) / elements.dimensions[0].stride), nil
	case operator == "**" && y < 0:
		return integerValue(int64(math.Pow(float64(x), float64(y)))), nil
	case operator == "**":
		return integerValue(power(x, y)), nil
	case operator == "%", operator == "mod":
		return integerValue(x % y), nil
	case operator == "&":
		return integerValue(x & y), nil
	case operator == "|":
		return integerValue(x | y), nil
	case operator == "^":
		return integerValue(x ^ y), nil
	case operator == "<<":
		return integerValue(x << uint64(y)), nil
	case operator == ">>":
		return integerValue(x >> uint64(y)), nil
	case (a.kind == unsigned && x < 0) || (b.kind == unsigned && y < 0): // beyond int64
		return arithmetic(operator, uint64(x), uint64(y), func(n uint64) value {
			v := integerValue(int64(n))
			v.kind = unsigned
			return v
		})
	}
	return arithmetic(operator, x, y, integerValue)
}

// applyToAddress moves a pointer, or makes the array "first@count".
func applyToAddress(operator string, a, b value) (value, error) {
	n, err := b.integer()
	if err == nil && (operator == "@" || a.kind == array) {
		a, err = a.addressOf()
	}
	if err == nil {
		a, err = a.run(n)
	}
	if err != nil || operator == "@" {
		return a, err
	}
	if operator == "-" {
		n = -n
	}
	return a.pointerTo(a.element, a.address+uint64(n*a.dimensions[0].stride)), nil
}

func arithmetic[T int64 | uint64 | float64](operator string, x, y T, wrap func(T) value) (value, error) {
	switch operator {
	case "+":
		return wrap(x + y), nil
	case "-":
		return wrap(x - y), nil
	case "*":
		return wrap(x * y), nil
	case "/":
		return wrap(x / y), nil
	case "==":
		return booleanValue(x == y), nil
	case "!=":
		return booleanValue(x != y), nil
	case "<":
		return booleanValue(x < y), nil
	case "<=":
		return booleanValue(x <= y), nil
	case ">":
		return booleanValue(x > y), nil
	case ">=":
		return booleanValue(x >= y), nil
	}
	return value{}, fmt.Errorf("%s needs integers", operator)
}
