package parting

import (
	"slices"

	"github.com/pdbg/pdbg/attach/flow"
)

// dominators returns the last node that all ways from the root to each node pass, or -1
// where there is no way. The method is Cooper, Harvey and Kennedy's.
func dominators(next [][]int, root int) []int {
	// The root is numbered last.
	number, order, before := make([]int, len(next)), []int{}, make([][]int, len(next))
	var visit func(n int)
	visit = func(n int) {
		number[n] = -1
		for _, m := range next[n] {
			if before[m] = append(before[m], n); number[m] == 0 {
				visit(m)
			}
		}
		order = append(order, n)
		number[n] = len(order)
	}
	visit(root)
	dominator := slices.Repeat([]int{-1}, len(next))
	dominator[root] = root
	common := func(a, b int) int {
		for a != b {
			if number[a] < number[b] {
				a = dominator[a]
			} else {
				b = dominator[b]
			}
		}
		return a
	}
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(order[:len(order)-1]) {
			found := -1
			for _, m := range before[n] {
				if dominator[m] >= 0 && found < 0 {
					found = m
				} else if dominator[m] >= 0 {
					found = common(m, found)
				}
			}
			changed, dominator[n] = changed || found != dominator[n], found
		}
	}
	return dominator
}

// loopsAround returns the instructions of each loop that holds one instruction.
func loopsAround(code flow.Function, instruction int) (loops []set) {
	next, before := make([][]int, len(code)), make([][]int, len(code))
	for i := range code {
		next[i] = code.Next(i)
		for _, n := range next[i] {
			before[n] = append(before[n], i)
		}
	}
	dominator := dominators(next, 0)
	dominates := func(a, b int) bool {
		for b > 0 && b != a {
			b = dominator[b]
		}
		return a == b
	}
	// A loop's head dominates all of it.
	for head := instruction; head > 0; head = dominator[head] {
		if len(before[head]) < 2 {
			continue
		}
		body, queue := make(set, len(code)), slices.DeleteFunc(slices.Clone(before[head]), func(n int) bool { return !dominates(head, n) })
		for body[head] = len(queue) > 0; len(queue) > 0; queue = queue[1:] {
			if n := queue[0]; !body[n] {
				body[n], queue = true, append(queue, before[n]...)
			}
		}
		if body[instruction] {
			loops = append(loops, body)
		}
	}
	return loops
}

// leaves reports whether a way leads from an instruction of a loop out of it.
func leaves(code flow.Function, loop set, instruction int) bool {
	return loop[instruction] && slices.ContainsFunc(code.Next(instruction), func(n int) bool { return !loop[n] })
}
