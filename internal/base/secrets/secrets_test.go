package secrets

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "token apiKey AWS_SECRET_ACCESS_KEY db_pass FI_PASS_FILE --pass m_password credentials",
		false: "rank pass passes bypass n_passes weights UCX_TLS",
	} {
		for name := range strings.FieldsSeq(names) {
			if SuggestedBy(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestCommands(t *testing.T) {
	for _, c := range []struct{ words, want string }{
		{"./train|--token=a/b c|--steps=5", "./train --token=*** --steps=5"},
		{"./train|--password|-x1|in.dat", "./train --password *** in.dat"},
		{"./train|--hub.api_key|x", "./train --hub.api_key ***"},
		{"./train|--no-auth|--steps|5", "./train --no-auth --steps 5"},
		{"mpiexec|-genv|HF_TOKEN|x|-x|DB_PASS=y|./a", "mpiexec -genv HF_TOKEN *** -x DB_PASS=*** ./a"},
		{"./a|--db=postgres://me:p@ss/word@host/db", "./a --db=postgres://***@host/db"},
		{"./a|me:word@host:/data|me@host", "./a ***@host:/data me@host"},
		{"./a|https://host/data?sig=x&y=1", "./a https://host/data?***"},
		{"sh|-c|./a --token x && ./b", "sh -c ./a --token ***"},
		{"curl|-H|Authorization: Bearer x", "curl -H Authorization: ***"},
		{`./a|{"n": 1, "secret": "x"}`, `./a {"n": 1, "secret": ***`},
		{"./a|hf_0123456789abcdefghij", "./a ***"},
		{"token_ring|5|/data/keys/in.dat|7", "token_ring 5 /data/keys/in.dat 7"},
	} {
		if got := CommandLine(strings.Split(c.words, "|")); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestProseKeepsItsWords(t *testing.T) {
	if got, want := HideByForm("KeyError: 'lr' at https://me:x@host/a"), "KeyError: 'lr' at https://***@host/a"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
