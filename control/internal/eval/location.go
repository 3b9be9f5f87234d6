package eval

import (
	"errors"
	"fmt"
	"slices"
)

var errOptimizedOut = errors.New("optimized out")

// goneOperations describe a value that is no longer anywhere: DW_OP_implicit_pointer and
// DW_OP_entry_value, GNU's forms of those, and DW_OP_GNU_parameter_ref.
var goneOperations = []byte{0xa0, 0xa3, 0xf2, 0xf3, 0xfa}

// whyNotLocated explains a failure of Delve's evaluator, which has only its text to tell by.
func whyNotLocated(cause error) error {
	var operation byte
	if _, err := fmt.Sscanf(cause.Error(), "invalid instruction %v", &operation); err == nil && !slices.Contains(goneOperations, operation) {
		return fmt.Errorf("cannot be read: pdbg does not know the DWARF operation %#x", operation)
	}
	return errOptimizedOut
}
