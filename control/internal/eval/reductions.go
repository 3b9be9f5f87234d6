package eval

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// This file has Fortran's functions that sum an array up. They work in the other languages too.

// fold takes an array's elements with their indexes, and then gives the result.
type fold struct {
	add    func(i int64, element value) error
	result func() (value, error)
	// narrow, if set, is a quicker way for a run of real numbers: it returns the one to add in their place, and its index.
	narrow func(xs []float64) (x float64, at int)
}

func running(operator string, start value) func(numbers) fold {
	return func(a numbers) fold {
		total := start
		return fold{
			func(_ int64, v value) (err error) { total, err = apply(operator, total, v); return err },
			func() (value, error) { // without elements it still has their type
				if a.first.kind == floating && total.kind == signed {
					x, err := total.float()
					return floatValue(x), err
				}
				return total, nil
			},
			func(xs []float64) (x float64, _ int) {
				x = xs[0]
				for _, next := range xs[1:] {
					if operator == "+" {
						x += next
					} else {
						x *= next
					}
				}
				return x, 0
			},
		}
	}
}

func counting(result func(holding, all int64) value) func(numbers) fold {
	return func(numbers) fold {
		var holding, all int64
		return fold{
			func(_ int64, v value) error {
				holds, err := v.truth()
				if all++; holds {
					holding++
				}
				return err
			},
			func() (value, error) { return result(holding, all), nil },
			nil,
		}
	}
}

func norm(numbers) fold {
	var length float64
	return fold{
		func(_ int64, v value) error {
			z, err := v.complex()
			length = math.Hypot(length, math.Hypot(real(z), imag(z)))
			return err
		},
		func() (value, error) { return floatValue(length), nil },
		nil,
	}
}

// extreme finds the first element that no other beats. As in Fortran, a NaN is that only if all are.
func extreme(beats string, result func(a numbers, at int64, best value) (value, error)) func(numbers) fold {
	return func(a numbers) fold {
		best, at := value{}, int64(-1)
		return fold{
			func(i int64, v value) error {
				better := at < 0 || (best.isNaN() && !v.isNaN())
				if !better {
					comparison, err := apply(beats, v, best)
					if err != nil {
						return err
					}
					better = comparison.data[0] != 0
				}
				if better {
					best, at = v, i
					best.data = slices.Clone(v.data)
				}
				return nil
			},
			func() (value, error) { return result(a, at, best) },
			func(xs []float64) (x float64, at int) {
				for i, next := range xs {
					if (beats == "<" && next < xs[at]) || (beats == ">" && next > xs[at]) || (math.IsNaN(xs[at]) && !math.IsNaN(next)) {
						at = i
					}
				}
				return xs[at], at
			},
		}
	}
}

func (v value) isNaN() bool {
	x, err := v.float()
	return err == nil && math.IsNaN(x)
}

func itself(_ numbers, at int64, best value) (value, error) {
	if at < 0 {
		return best, errors.New("there is no element to choose from")
	}
	return best, nil
}

// position counts from 1 in Fortran, whatever the bounds, and from 0 elsewhere. Without an element it is one less.
func position(a numbers, at int64, _ value) (value, error) {
	var subscripts []value
	for _, d := range a.fastestFirst() {
		n := int64(-1)
		if at >= 0 {
			n, at = at%d.count, at/d.count
		}
		if a.fortran() {
			n++
		}
		subscripts = append(subscripts, integerValue(n))
	}
	if !a.fortran() {
		slices.Reverse(subscripts)
	}
	return a.scope.vectorOf(subscripts), nil
}

// reduction is a function of an array, a dimension and a mask. The last two may be left out, or given by name.
func reduction(start func(numbers) fold) function {
	return function{least: 1, most: 3, keywords: []string{"array", "dim", "mask"}, call: func(arguments []expression) (value, error) {
		var whole, mask *numbers
		var along *int64
		for _, argument := range arguments {
			if argument == nil {
				continue
			}
			v, err := then(argument, value.contents)()
			if err == nil && whole != nil && v.kind != array {
				along = new(int64)
				*along, err = v.integer()
			} else if err == nil {
				var a numbers
				if a, err = v.elementsOf(); whole == nil {
					whole = &a
				} else {
					mask = &a
				}
			}
			if err != nil {
				return v, err
			}
		}
		if mask != nil && !slices.Equal(mask.extents(), whole.extents()) {
			return value{}, fmt.Errorf("the shapes of the array and the mask differ: %v and %v", whole.extents(), mask.extents())
		}
		if along == nil {
			return reduce(start(*whole), *whole, mask)
		}
		return reduceAlong(start, *whole, mask, *along)
	}}
}

func reduce(f fold, a numbers, mask *numbers) (value, error) {
	const batch = 1 << 14
	if mask == nil && f.narrow != nil && a.first.kind == floating && (a.first.size == 4 || a.first.size == 8) {
		return reduceReals(f, a)
	}
	for from := int64(0); from < a.length(); from += batch {
		to, i := min(from+batch, a.length()), from
		var chosen []bool
		if mask != nil {
			if err := mask.each(from, to, func(v value) error {
				holds, err := v.truth()
				chosen = append(chosen, holds)
				return err
			}); err != nil {
				return value{}, err
			}
		}
		if err := a.each(from, to, func(v value) error {
			if i++; mask != nil && !chosen[i-1-from] {
				return nil
			}
			return f.add(i-1, v)
		}); err != nil {
			return value{}, err
		}
	}
	return f.result()
}

func reduceReals(f fold, a numbers) (value, error) {
	var xs []float64
	if err := a.chunks(0, a.length(), func(first int64, data []byte) error {
		xs = a.decode(xs[:0], data)
		x, at := f.narrow(xs)
		if x == xs[at] { // an element keeps its type
			return f.add(first+int64(at), a.elementIn(data[int64(at)*a.first.size:]))
		}
		return f.add(first+int64(at), floatValue(x))
	}); err != nil {
		return value{}, err
	}
	return f.result()
}

// reduceAlong reduces each line of an array that runs along a dimension, which counts from 1.
func reduceAlong(start func(numbers) fold, a numbers, mask *numbers, along int64) (value, error) {
	if along < 1 || along > int64(len(a.dimensions)) {
		return value{}, fmt.Errorf("%s has no dimension %d", a.typeName(), along)
	}
	lineOf := func(whole numbers, i int64) *numbers {
		rest := whole
		rest.dimensions = slices.Delete(slices.Clone(whole.dimensions), int(along-1), int(along))
		whole.place, whole.dimensions = whole.from(rest.offsetOf(i)), whole.dimensions[along-1:along]
		return &whole
	}
	at := func(i int64) (value, error) {
		line, maskLine := lineOf(a, i), mask
		if mask != nil {
			maskLine = lineOf(*mask, i)
		}
		v, err := reduce(start(*line), *line, maskLine)
		if err == nil && v.kind == array { // a position
			return v.part(v.element, 0)
		}
		return v, err
	}
	extents := slices.Delete(a.extents(), int(along-1), int(along))
	if slices.Contains(extents, 0) {
		return value{}, errors.New("the array has no elements")
	}
	sample, err := at(0)
	if err != nil || len(extents) == 0 {
		return sample, err
	}
	if a.first.kind == complexNumber && sample.kind == signed { // the first line's mask was empty
		sample = a.first
	}
	return a.scope.compute(extents, sample, func(from, to int64, yield func(value) error) error {
		for i := from; i < to; i++ {
			v, err := at(i)
			if err == nil {
				err = yield(v)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}), nil
}

func dotProduct(a []expression) (value, error) {
	whole := func(v value) (value, error) {
		v, err := v.contents()
		v.isSection = true
		return v, err
	}
	conjugate := func() (value, error) { return ofNumbers(1, conjugated).call([]expression{then(a[0], whole)}) }
	return reduction(running("+", integerValue(0))).call([]expression{combine("*", conjugate, then(a[1], whole))})
}
