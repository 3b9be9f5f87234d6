package eval

import (
	"errors"

	"github.com/pdbg/pdbg/internal/base/secrets"
)

var errSecret = errors.New("not read: its name suggests a secret")

// isSecretName reports whether a variable, a member or an element is not to be read.
func (s *Scope) isSecretName(name string) bool {
	return s != nil && s.HideSecrets && secrets.SuggestedBy(name)
}

// hideSecrets hides the secrets in a string of the program's, such as one of its arguments.
func (s *Scope) hideSecrets(text string) string {
	if s != nil && s.HideSecrets {
		return secrets.Hide(text)
	}
	return text
}
