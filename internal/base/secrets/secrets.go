// Package secrets keeps passwords and the like out of what pdbg shows, saves and
// logs. It goes by names and by form, and would rather hide too much.
package secrets

import (
	"strings"

	"github.com/pdbg/pdbg/internal/base/lazy"
)

// Hidden stands in for a secret.
const Hidden = "***"

// stems are the parts of names that suggest a secret. A "pass" alone counts a loop.
const stems = `(?i:key|token|secret|passw|passphrase|passcode|pwd|auth|cred|bearer|cookie|[_-]pass(?:\b|_))`

var (
	secretName = lazy.Regexp(stems)
	// bareName is a flag, or the name of a setting, whose value is the next argument.
	bareName = lazy.Regexp(`^(-[\w.-]+|[\w-]+)$`)
	// announced is a name and what parts it from its value: "token=", `"token": `, "--token ".
	announced = lazy.Regexp(stems + `[\w.-]*["']?(\s*[=:]\s*|\s+)`)
	// login is the user and password of a URL, or of user:password@host.
	login = lazy.Regexp(`(://)\S+@|(^|[\s="'])[\w.-]+:[^\s@/]+@`)
	query = lazy.Regexp(`(://[^\s?]*\?)[^\s"']+`)
	// issued is the form of some well-known services' tokens, and of a JSON Web Token.
	issued = lazy.Regexp(`\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA|eyJ)[\w.-]{16,}`)
)

// SuggestedBy reports whether the name of a variable, a setting or a flag suggests a secret.
func SuggestedBy(name string) bool { return secretName().MatchString(name) }

// HideByForm hides what is a secret by its form alone, such as the login of a URL. It suits prose.
func HideByForm(text string) string {
	text = login().ReplaceAllString(text, "${1}${2}"+Hidden+"@")
	text = query().ReplaceAllString(text, "${1}"+Hidden)
	return issued().ReplaceAllString(text, Hidden)
}

// Hide also hides all that follows a name which suggests a secret, since nothing tells
// where its value ends.
func Hide(text string) string {
	text = HideByForm(text)
	if at := announced().FindStringIndex(text); at != nil && at[1] < len(text) {
		return text[:at[1]] + Hidden
	}
	return text
}

// Command returns the words of a command with their secrets hidden.
func Command(words []string) []string {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = Hide(word)
		if i > 1 && bareName().MatchString(words[i-1]) && SuggestedBy(words[i-1]) && !strings.HasPrefix(word, "--") {
			shown[i] = Hidden
		}
	}
	return shown
}

// CommandLine is Command as one line.
func CommandLine(words []string) string { return strings.Join(Command(words), " ") }
