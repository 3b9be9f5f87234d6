package explain

import (
	"testing"

	"github.com/pdbg/pdbg/diagnose/internal/proof"
)

func TestEveryDoubtHasWords(t *testing.T) {
	for kind := range proof.DoubtKinds {
		if (doubtTexts[kind] == "") != (kind == proof.NoDoubt) {
			t.Errorf("doubt %d is worded %q", kind, doubtTexts[kind])
		}
	}
}
