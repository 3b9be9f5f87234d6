// Package statement reads as much of C, C++, Fortran and Python as it takes to find a statement's
// condition, variables and arguments. It goes by the text alone, and so only suggests: the evaluator decides what a name is.
package statement

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
)

// Language is that of a file. C stands for C++ too.
type Language int

// The languages.
const (
	C Language = iota + 1
	Fortran
	Python
)

var extensions = map[Language][]string{
	C:       strings.Fields(".c .h .cc .cpp .cxx .c++ .hh .hpp .hxx .ipp .tcc .cu .cuh .hip"),
	Fortran: strings.Fields(".f .for .f77 .f90 .f95 .f03 .f08 .fpp"),
	Python:  {".py"},
}

// LanguageOf returns that of a file's name, or 0.
func LanguageOf(name string) Language {
	for language, list := range extensions {
		if slices.Contains(list, strings.ToLower(path.Ext(name))) {
			return language
		}
	}
	return 0
}

// File is a source file without its comments.
type File struct {
	Language
	lines []string
	// continues is set for each line that goes on with the statement of the one before.
	continues []bool
}

const quoted = `"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`

var (
	// A pattern matches strings too, so that no comment is sought in one.
	commentOrString = map[Language]*regexp.Regexp{
		C:       regexp.MustCompile(`(?s:/\*.*?\*/)|//.*|` + quoted),
		Fortran: regexp.MustCompile(`!.*|"[^"\n]*"|'[^'\n]*'`),
		Python:  regexp.MustCompile(`(?s:""".*?"""|'''.*?''')|#.*|` + quoted),
	}
	anyString    = lazy.Regexp(quoted)
	fixedComment = lazy.Regexp(`(?m)^[cC*].*`)
	fixedMark    = lazy.Regexp(`^     [^ 0]`)
	freeMark     = lazy.Regexp(`(?m)^ {0,4}[a-bd-zA-BD-Z]|&\s*$`)
)

// Read divides the text of a file with a known language into statements.
func Read(name, text string) *File {
	f := &File{Language: LanguageOf(name)}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	fixedForm := f.Language == Fortran && slices.Contains([]string{".f", ".for", ".f77"}, strings.ToLower(path.Ext(name))) &&
		!freeMark().MatchString(fixedComment().ReplaceAllString(text, ""))
	if fixedForm {
		text = fixedComment().ReplaceAllString(text, "")
	}
	text = commentOrString[f.Language].ReplaceAllStringFunc(text, func(found string) string {
		if (found[0] == '"' || found[0] == '\'') && !strings.Contains(found, "\n") {
			return found
		}
		return " " + strings.Repeat("\n", strings.Count(found, "\n"))
	})
	var open []rune
	marked := false
	for line := range strings.SplitSeq(text, "\n") {
		continues := marked || (len(open) > 0 && (open[len(open)-1] != '{' || f.Language == Python))
		if fixedForm && fixedMark().MatchString(line) {
			continues, line = true, line[6:]
		}
		line = strings.TrimRight(line, " \t")
		if f.Language == Fortran {
			line, marked = strings.CutSuffix(strings.TrimLeft(line, " \t&"), "&")
			marked = marked || (continues && line == "")
		} else {
			line, marked = strings.CutSuffix(line, `\`)
			open = track(open, line)
		}
		f.lines, f.continues = append(f.lines, line), append(f.continues, continues)
	}
	return f
}

// track returns the brackets that are open after a line.
func track(open []rune, line string) []rune {
	for _, r := range anyString().ReplaceAllString(line, "") {
		if strings.ContainsRune("([{", r) {
			open = append(open, r)
		} else if strings.ContainsRune(")]}", r) && len(open) > 0 {
			open = open[:len(open)-1]
		}
	}
	return open
}

// Statement is the text of one or, where they share a line, of several.
type Statement struct {
	Language
	Text string
	// First and Last are its lines.
	First, Last int
}

// At returns the statement that a line is part of. A nil file has none.
func (f *File) At(line int) Statement {
	const mostLines, longest = 40, 2000
	if f == nil || line < 1 || line > len(f.lines) {
		return Statement{}
	}
	first, last := line, line
	for first > 1 && f.continues[first-1] && line-first < mostLines {
		first--
	}
	for last < len(f.lines) && f.continues[last] && last-line < mostLines {
		last++
	}
	text := strings.Join(strings.Fields(strings.Join(f.lines[first-1:last], " ")), " ")
	if len(text) > longest {
		text = ""
	}
	return Statement{f.Language, text, first, last}
}

// After returns the next statement that is more than a bracket.
func (f *File) After(s Statement) Statement {
	for s = f.At(s.Last + 1); s.Last > 0 && (s.Text == "" || s.Text == "{"); {
		s = f.At(s.Last + 1)
	}
	return s
}

var define = lazy.Regexp(`^\s*#\s*define\s+(\w+)\s+(\(?-?[\d.]+(?:[eE][-+]?\d+)?\)?)$`)

// Macro returns the number that the file defines a name as, or "".
func (f *File) Macro(name string) string {
	for _, line := range f.lines {
		if m := define().FindStringSubmatch(line); m != nil && m[1] == name {
			return m[2]
		}
	}
	return ""
}
