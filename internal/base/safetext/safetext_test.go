package safetext

import "testing"

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"halo.c:88":        "halo.c:88",
		"größe_λ 通信":       "größe_λ 通信",
		"a\x1b[2Jb":        `a\x1b[2Jb`,
		"a\r\nb\tc\x00":    `a\x0d\nb\tc\x00`,
		"\u009b31m\x7f":    `\u009b31m\x7f`,
		"abc\u202edef":     `abc\u202edef`,
		"\xff\xc3":         `\xff\xc3`,
		"\U000e0001\ufffe": `\U000e0001\ufffe`,
	} {
		got := Line(in)
		if got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
		if again := Line(got); again != got {
			t.Errorf("Line(%q) = %q, want it unchanged", got, again)
		}
	}
}
