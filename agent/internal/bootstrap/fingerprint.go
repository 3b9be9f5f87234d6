package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"sync"
)

// Fingerprint tells this binary from another build. The start of a Go binary
// holds its build-id.
var Fingerprint = sync.OnceValue(func() string {
	sum := sha256.New()
	if binary, err := os.Open("/proc/self/exe"); err == nil {
		defer binary.Close()
		_, _ = io.CopyN(sum, binary, 64<<10) // a short read gives another fingerprint, which is safe
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
})
