package torch

import (
	"strings"

	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// This file reads the Work of one collective.

// collectiveNames are by c10d::OpType.
var collectiveNames = strings.Fields(`broadcast all_reduce all_reduce_coalesced reduce all_gather all_gather_into_tensor all_gather_coalesced
	gather scatter reduce_scatter all_to_all_single all_to_all send recv recv barrier reduce_scatter_tensor coalesced all_reduce`)

// datatypes are by c10::ScalarType.
var datatypes = map[uint16]struct {
	name string
	size int64
}{
	0: {"uint8", 1}, 1: {"int8", 1}, 2: {"int16", 2}, 3: {"int32", 4}, 4: {"int64", 8}, 5: {"float16", 2}, 6: {"float32", 4}, 7: {"float64", 8},
	8: {"complex32", 4}, 9: {"complex64", 8}, 10: {"complex128", 16}, 11: {"bool", 1}, 15: {"bfloat16", 2},
}

// workCondition returns the offset in a Work of the condition on which a thread waits for it.
func (g *identity) workCondition() uint64 { return g.header + mutexSize }

// kindOf names a work's collective, or returns "".
func (g *identity) kindOf(v *procmem.View, work uint64) string {
	// After the condition come completed_, exception_, rank_ and opType_.
	if kind := int(v.U8(work + g.workCondition() + conditionSize + 2*word + 4)); kind < len(collectiveNames) {
		return collectiveNames[kind]
	}
	return ""
}

func (b *build) readWork(v *procmem.View, g *group, work uint64) snapshot.Collective {
	c := snapshot.Collective{Name: g.kindOf(v, work), Comm: g.name(), CommID: g.id()}
	if _, tensor := b.outputsOf(v, work); tensor != 0 {
		describeTensor(v, tensor+g.header, &c)
	}
	return c
}

// outputsOf returns the address of a work's outputTensors_, a vector of vectors, and that
// of the first tensor; or zeros.
func (b *build) outputsOf(v *procmem.View, work uint64) (outputs, tensor uint64) {
	const largest = 512
	offset, found := v.Find(work, largest, func(offset, _ uint64) bool {
		lists, count, _ := peekVector(v, work+offset, vectorSize)
		tensors, length, _ := peekVector(v, lists, word)
		tensor, _ = v.Peek(tensors)
		return count > 0 && length > 0 && v.Holds(tensor, b.tensorClass)
	})
	if !found {
		return 0, 0
	}
	return work + offset, tensor
}

// isLatest reports whether a work is known to be that of its group's last call.
func (b *build) isLatest(v *procmem.View, g *group, work uint64) bool {
	const seqAt = vectorSize + 5*word // after the outputs, a future and a std::function
	outputs, _ := b.outputsOf(v, work)
	return outputs != 0 && v.Word(outputs+seqAt) == g.calls(v)
}

// describeTensor finds a TensorImpl's number of elements by its sizes. They come as the
// number of dimensions, then five sizes and five strides, the offset, numel_ and data_type_.
func describeTensor(v *procmem.View, fields uint64, c *snapshot.Collective) {
	const inline, numelAt, earliest, latest = 5, 12, 4, 7
	for at := uint64(latest); at >= earliest; at-- {
		s := v.PeekWords(fields+at*word, numelAt+2)
		if len(s) < numelAt+2 || s[0] == 0 || s[0] > inline {
			continue
		}
		product := uint64(1)
		for _, size := range s[1:][:s[0]] {
			product *= size
		}
		if datatype, ok := datatypes[uint16(s[numelAt+1])]; ok && product == s[numelAt] && product > 0 {
			c.Count, c.Datatype, c.Bytes = int64(product), datatype.name, int64(product)*datatype.size
			return
		}
	}
}
