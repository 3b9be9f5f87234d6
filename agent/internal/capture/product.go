package capture

import (
	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/msgq"
	"github.com/pdbg/pdbg/snapshot"
)

// Product says which libraries a rank uses. The fields are MPI and Libraries of snapshot.Job.
type Product struct {
	Name      string
	Libraries []snapshot.Library
}

// Or returns p, unless its name is unknown.
func (p Product) Or(other Product) Product {
	if p.Name != "" {
		return p
	}
	return other
}

// productOf adds to the libraries that were read those that are built on MPI, and have no reader.
func (r *Rank) productOf(state *msgq.State) Product {
	p := Product{Name: state.Product, Libraries: state.Libraries}
	for i := 0; r.libraries != nil && i < len(r.libraries.Loaded); i++ {
		if l := r.libraries.Loaded[i]; l.Layered {
			p.Libraries = commlib.Union(p.Libraries, []snapshot.Library{l.ID})
		}
	}
	return p
}
