package openmpi

import (
	"regexp"
	"strings"

	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/plugins/internal/collect"
	"github.com/pdbg/pdbg/plugins/internal/procmem"
	"github.com/pdbg/pdbg/snapshot"
)

// treeAlgorithms are the functions in which a collective waits, and which of their arguments is its ompi_coll_tree_t.
var treeAlgorithms = map[string]struct {
	function string
	tree     int
}{
	"MPI_Bcast":  {"ompi_coll_base_bcast_intra_generic", 7},
	"MPI_Reduce": {"ompi_coll_base_reduce_generic", 8},
}

// passesRootOn matches the functions that choose an algorithm, or only copy a GPU's data for it.
var passesRootOn = regexp.MustCompile(`^(ompi_coll_(base|tuned)|mca_coll_(cuda|accelerator))_`)

// rootOfTree returns the root of the tree that a collective goes along, or nil. That is its first field.
func rootOfTree(v *procmem.View, functions msgq.Module, c *collect.Call) *int {
	algorithm, known := treeAlgorithms[c.Name]
	if !known {
		return nil
	}
	// Other components work in steps with roots of their own, and so does a reduction in the ranks' order.
	keepsRoot := func(function string) bool {
		return passesRootOn.MatchString(function) && !strings.Contains(function, "in_order")
	}
	tree, found := c.InnerPointer(v, functions, algorithm.function, algorithm.tree, keepsRoot)
	if !found {
		return nil
	}
	first, read := v.Peek(tree)
	if root := int(int32(first)); read && root >= 0 && root < snapshot.MaxRanks {
		return &root
	}
	return nil
}
