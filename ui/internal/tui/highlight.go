package tui

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/ui/internal/text"
)

// language is as much of a language's syntax as colouring it takes.
type language struct {
	// comment is a regular expression.
	comment  string
	keywords string
}

func languageOf(file string) language {
	switch strings.ToLower(path.Ext(file)) {
	case ".py":
		return language{`#.*|"""(?s:.*?)"""`, `and as assert break class continue def elif else except finally for from if
			import in is lambda not or pass raise return try while with yield`}
	case ".f", ".for", ".f77", ".f90", ".f95", ".f03", ".f08", ".inc":
		return language{`!.*`, `allocatable allocate call case character contains cycle do double else end exit function if
			implicit integer intent logical module precision program real return select subroutine then type use while`}
	}
	return language{`//.*|/\*(?s:.*?)\*/`, `auto bool break case catch char class const continue default do double else enum
		float for goto if int long namespace return sizeof static struct switch template throw try typedef unsigned void while`}
}

// highlight splits a file into lines, and marks its comments, strings,
// keywords and MPI names.
func highlight(file, source string) [][]text.Span {
	lang := languageOf(file)
	keywords := strings.Fields(lang.keywords)
	tokens := regexp.MustCompile(`(` + lang.comment + `)|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|\w+`)
	source = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.TrimSuffix(source, "\n"))
	lines := [][]text.Span{nil}
	add := func(style text.Style, piece string) {
		for i, part := range strings.Split(piece, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			lines[len(lines)-1] = append(lines[len(lines)-1], text.S(style, part))
		}
	}
	done := 0
	for _, m := range tokens.FindAllStringSubmatchIndex(source, -1) {
		var style text.Style
		switch word := strings.ToLower(source[m[0]:m[1]]); {
		case m[2] >= 0:
			style = text.Faint
		case m[4] >= 0:
			style = text.Good
		case strings.HasPrefix(word, "mpi_"):
			style = text.Place
		case slices.Contains(keywords, word):
			style = text.Strong
		default:
			continue
		}
		add(text.Plain, source[done:m[0]])
		add(style, source[m[0]:m[1]])
		done = m[1]
	}
	add(text.Plain, source[done:])
	return lines
}
