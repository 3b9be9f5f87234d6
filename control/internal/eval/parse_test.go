package eval

import (
	"cmp"
	"strings"
	"testing"

	"github.com/pdbg/pdbg/control"
)

func TestExpressionsOfConstants(t *testing.T) {
	for _, c := range []struct {
		fortran    bool
		text, want string
	}{
		{false, "1 + 2 * 3 - -4", "11"},
		{false, "7 / 2 + 7 % 4", "6"},
		{false, "7 / 2.0", "3.5"},
		{false, "10 - 3 - 2", "5"},
		{false, "1 << 4 | 0x0f & ~1", "30"},
		{false, "'a' == 97 && 1e3 > 999", "true"},
		{false, "0 && 1 / 0", "false"},
		{false, "!0 || 1 / 0", "true"},
		{false, "1 / 0", "division by zero"},
		{false, "1.5 & 1", "& needs integers"},
		{false, "*3", "a pointer is needed"},
		{false, "(1", `ends where ")" should follow`},
		{false, "1 2", "where an operator should be"},
		{false, "f(1)", "functions cannot be called"},
		{false, "#x", "cannot read the expression"},
		{false, "(int)2.9 + (double)7 / 2", "5.5"},
		{false, "(unsigned short)-1", "65535"},
		{false, "(const signed char)200 + 0", "-56"},
		{false, "(float)0.1 == 0.1", "false"},
		{false, "(bool)0.5", "true"},
		{false, "static_cast<long long>(1e10) + 1", "10000000001"},
		{false, "static_cast<>(1)", "where a type should be"},
		{false, "(void)1", "can only make a number or a pointer"},
		{false, "1 > 2 ? 1 / 0 : sizeof(short) + abs(-3)", "5"},
		{false, "isnan(sqrt(-1)) && !isinf(1)", "true"},
		{false, "max(1)", "max does not take 1 arguments"},
		{true, "-2**3**2 + MOD(7, 4) * 2.0**(-1)", "-510.5"},
		{true, "DBLE(7) / int(2.5)", "3.5"},
		{true, "1.eq.1 .AND. 2d0 /= 3", "true"},
		{true, ".not. 1 > 2", "true"},
	} {
		var v value
		e, err := parse(c.text, nil, c.fortran)
		if err == nil {
			v, err = e()
		}
		shown := show(c.text, v, err, printBudget, control.Request{})
		if shown.Text != c.want && (shown.Error == "" || !strings.Contains(shown.Error, c.want)) {
			t.Errorf("%s gave %q, want %q", c.text, cmp.Or(shown.Error, shown.Text), c.want)
		}
	}
}
