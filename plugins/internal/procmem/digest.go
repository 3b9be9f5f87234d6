package procmem

import "strconv"

// Digest condenses a series of counters into one value that changes with any
// of them. The zero value is ready for use.
type Digest uint64

// Add mixes values into the digest.
func (d *Digest) Add(values ...uint64) {
	const odd = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	for _, value := range values {
		x := (uint64(*d) + value + 1) * odd
		*d = Digest(x ^ x>>29)
	}
}

func (d Digest) String() string { return strconv.FormatUint(uint64(d), 16) }
