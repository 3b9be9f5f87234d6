package commlib

import (
	"bytes"
	"regexp"
	"strings"
)

// The products of the MPICH family, as their users call them.
const (
	MPICH     = "MPICH"
	MVAPICH   = "MVAPICH"
	IntelMPI  = "Intel MPI"
	CrayMPICH = "Cray MPICH"
)

// Product is a library of the MPICH family. The version is its own, and may be empty.
type Product struct{ Name, Version string }

func (p Product) String() string { return strings.TrimSpace(p.Name + " " + p.Version) }

// banners are the starts of what MPI_Get_library_version prints, and the version
// that follows. MPICH's own comes last, since a vendor may have left it in.
var banners = []struct {
	name, start string
	version     *regexp.Regexp
}{
	{CrayMPICH, "CRAY MPICH", regexp.MustCompile(`^ version (\d+\.\d+\.\d+)`)},
	// In the file, the version is the constant after the format.
	{IntelMPI, "Intel(R) MPI Library", regexp.MustCompile(`^ (?:%s for Linux\* OS\n\x00)?(\d{4}(?:\.\d+)?)`)},
	{MVAPICH + "2", "MVAPICH2 Version", numberAfterColon},
	{MVAPICH, "MVAPICH Version", numberAfterColon},
	{MPICH, "MPICH Version", numberAfterColon},
}

var numberAfterColon = regexp.MustCompile(`^\s*:\s*(\d[\w.]*)`)

// ProductIn returns the product that a text names, or the zero one. The text is
// what MPI_Get_library_version printed, or the constants of a library's file.
func ProductIn(text []byte) (p Product) {
	const longestVersion = 64
	for _, banner := range banners {
		_, rest, found := bytes.Cut(text, []byte(banner.start))
		for found {
			p.Name = banner.name
			m := banner.version.FindSubmatch(rest[:min(len(rest), longestVersion)])
			if m != nil {
				p.Version = string(m[1])
				break
			}
			_, rest, found = bytes.Cut(rest, []byte(banner.start))
		}
		if p.Name != "" {
			break
		}
	}
	return p
}
