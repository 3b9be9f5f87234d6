package elfx

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

var (
	// cloneSuffix is what compilers add to the copies that they specialise.
	cloneSuffix = regexp.MustCompile(`(\.(cold|constprop|isra|part|lto_priv|localalias|llvm)(\.\d+)?)+$`)
	// moduleProcedure is how gfortran, Intel Fortran and flang spell a
	// procedure of a module.
	moduleProcedure = regexp.MustCompile(`^(?:__([a-z]\w*?)_MOD_(\w+)|([a-z][a-z0-9_]*?)_mp_([a-z0-9_]+)_|_QM([a-z0-9_]+)P([a-z0-9_]+))$`)
)

// mangled reports whether a symbol says more than the plain name does.
func mangled(symbol string) bool {
	return strings.HasPrefix(symbol, "_Z") || moduleProcedure.MatchString(symbol)
}

// Demangle returns a C++ or Fortran function's name as its source spells it,
// without parameters.
func Demangle(symbol string) string { return demangled.get(symbol, demangleOnce) }

var demangled memo[string, string]

func demangleOnce(symbol string) string {
	if strings.Contains(symbol, ".") {
		symbol = cloneSuffix.ReplaceAllString(symbol, "")
	}
	if strings.HasPrefix(symbol, "_Z") {
		const maxLengthLog2 = 10
		if name := guard(func() string {
			return demangle.Filter(symbol, demangle.NoParams, demangle.MaxLength(maxLengthLog2))
		}); name != "" {
			return name
		}
	}
	if strings.HasPrefix(symbol, "_") || strings.HasSuffix(symbol, "_") {
		if m := moduleProcedure.FindStringSubmatch(symbol); m != nil {
			return m[1] + m[3] + m[5] + "::" + m[2] + m[4] + m[6]
		}
	}
	return symbol
}
