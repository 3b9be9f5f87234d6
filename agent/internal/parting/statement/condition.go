package statement

import (
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
)

// Condition is what a statement decides by.
type Condition struct {
	// Text is an expression, or a list of them. It is what decides if IsTruth is set.
	Text    string
	IsTruth bool
	// IsLoop is set for a loop's. Counters are what the loop itself changes.
	IsLoop   bool
	Counters []string
}

var (
	bracketed   = lazy.Regexp(`(?i)\b(if|elseif|while|for|switch|select ?case)(?: constexpr)? ?\(`)
	fortranLoop = lazy.Regexp(`(?i)^(?:\w+ ?: ?)?do (?:\d+,? ?)?(\w+) ?=([^;]*)`)
	pythonTest  = lazy.Regexp(`^(if|elif|while|match|assert)\b`)
	pythonLoop  = lazy.Regexp(`^(?:async )?for (.*?) in\b`)
	word        = lazy.Regexp(`[A-Za-z_]\w*`)
	lastWord    = lazy.Regexp(`([A-Za-z_]\w*)\W*$`)
	opens       = lazy.Regexp(`(?i)(\bthen|[:{])$|^(\} ?)?(else )?if ?\([^;]*\)$`)
	jump        = lazy.Regexp(`(?i)^\{? ?(break|continue|return|goto|go to|exit|cycle|throw|raise|sys\.exit)\b`)
)

// IsJump reports whether the statement leaves a loop, a round of it or a function.
func (s Statement) IsJump() bool { return jump().MatchString(s.Text) }

// Opens reports whether what a condition guards starts on a later line.
func (s Statement) Opens() bool { return opens().MatchString(s.Text) }

var assigned = lazy.Regexp(`^(?:[\w: ]+ )?([\w.%>-]+) ?=[^=]`)

// Decider returns a statement if it has a condition. For one that sets a variable, it returns the
// condition that tests that soon after: the optimiser decides both at once.
func (f *File) Decider(s Statement) (Statement, bool) {
	const mostAhead = 12
	if _, ok := s.Condition(); ok {
		return s, true
	}
	m := assigned().FindStringSubmatch(s.Text)
	for next, n := f.After(s), 0; m != nil && n < mostAhead; next, n = f.After(next), n+1 {
		if c, ok := next.Condition(); ok && s.pattern(`\bNAME\b`, m[1]).MatchString(c.Text) {
			return next, true
		}
	}
	return s, false
}

// Condition returns that of an if, a loop or a switch.
func (s Statement) Condition() (c Condition, ok bool) {
	if s.Language == Python {
		return s.pythonCondition()
	}
	var all []Condition
	if m := fortranLoop().FindStringSubmatch(s.Text); m != nil && s.Language == Fortran {
		all = append(all, Condition{Text: m[2], IsLoop: true, Counters: []string{m[1]}})
	}
	for _, at := range bracketed().FindAllStringSubmatchIndex(blanked(s.Text), -1) {
		inner := inside(s.Text[at[1]-1:])
		switch keyword := strings.ToLower(s.Text[at[2]:at[3]]); keyword {
		case "for":
			all = append(all, forCondition(inner))
		case "if", "elseif", "while":
			all = append(all, Condition{Text: inner, IsTruth: true, IsLoop: keyword == "while"})
		default:
			all = append(all, Condition{Text: inner})
		}
	}
	if len(all) == 0 {
		return c, false
	}
	c = all[0]
	for _, other := range all[1:] { // the line does not tell which of them is meant
		c = Condition{Text: c.Text + ", " + other.Text, IsLoop: c.IsLoop || other.IsLoop, Counters: append(c.Counters, other.Counters...)}
	}
	return c, true
}

func forCondition(header string) Condition {
	c := Condition{IsLoop: true}
	if parts := split(header, ';'); len(parts) == 3 {
		for _, step := range split(parts[2], ',') {
			c.Counters = append(c.Counters, word().FindString(step))
		}
		c.Text = parts[1]
		for _, start := range split(parts[0], ',') {
			if _, value, ok := strings.Cut(start, "="); ok {
				c.Text += ", " + value
			}
		}
	} else if parts := split(strings.ReplaceAll(header, "::", "__"), ':'); len(parts) == 2 {
		c.Text = strings.TrimSpace(header[len(header)-len(parts[1]):]) + ".size()"
		if m := lastWord().FindStringSubmatch(parts[0]); m != nil {
			c.Counters = m[1:]
		}
	}
	return c
}

var sequence = lazy.Regexp(`^(?:(?:enumerate|reversed|sorted|list|tqdm)\()*([\w.]+?)(?:\.(?:items|keys|values)\(\))?\)*$`)

func (s Statement) pythonCondition() (Condition, bool) {
	head := split(s.Text, ':')[0]
	if m := pythonLoop().FindStringSubmatch(head); m != nil {
		over := strings.TrimSpace(head[len(m[0]):])
		if plain := sequence().FindStringSubmatch(over); plain != nil {
			over = "len(" + plain[1] + ")"
		}
		return Condition{Text: over, IsLoop: true, Counters: word().FindAllString(m[1], -1)}, true
	}
	keyword := pythonTest().FindString(head)
	return Condition{Text: strings.TrimSpace(split(head[len(keyword):], ',')[0]), IsTruth: keyword != "match", IsLoop: keyword == "while"}, keyword != ""
}

// blanked returns a text with spaces in its strings.
func blanked(text string) string {
	return anyString().ReplaceAllStringFunc(text, func(s string) string { return `"` + strings.Repeat(" ", len(s)-2) + `"` })
}

// inside returns what is within the bracket that a text starts with.
func inside(text string) string {
	depth := 0
	for i, r := range blanked(text) {
		if depth += nesting(r); depth == 0 {
			return text[min(1, i):i]
		}
	}
	return text[1:]
}

func nesting(r rune) int {
	switch r {
	case '(', '[', '{':
		return 1
	case ')', ']', '}':
		return -1
	}
	return 0
}

// split divides a text at a separator outside brackets and strings, and trims the parts.
func split(text string, separator rune) (parts []string) {
	depth, from := 0, 0
	for i, r := range blanked(text) {
		if depth += nesting(r); depth == 0 && r == separator {
			parts, from = append(parts, strings.TrimSpace(text[from:i])), i+1
		}
	}
	return append(parts, strings.TrimSpace(text[from:]))
}
