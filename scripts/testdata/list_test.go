// scripts/promises.sh lays this file over cmd/pdbg, in the released tree and in today's.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var listTo = flag.String("list-to", "", "the `file` to list the commands and flags in")

// TestListFlags writes a line for each thing that a user's script may rely on.
func TestListFlags(t *testing.T) {
	var list strings.Builder
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		fmt.Fprintln(&list, cmd.CommandPath())
		for _, alias := range cmd.Aliases {
			fmt.Fprintln(&list, cmd.CommandPath(), "as", alias)
		}
		add := func(f *pflag.Flag) {
			fmt.Fprintf(&list, "%s --%s: %s, default %q, alone %q\n", cmd.CommandPath(), f.Name, f.Value.Type(), f.DefValue, f.NoOptDefVal)
			if f.Shorthand != "" {
				fmt.Fprintf(&list, "%s -%s for --%s\n", cmd.CommandPath(), f.Shorthand, f.Name)
			}
		}
		cmd.LocalFlags().VisitAll(add)
		cmd.InheritedFlags().VisitAll(add)
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand())
	if !strings.Contains(list.String(), "pdbg dump --json") {
		t.Fatalf("the list lacks even dump's flags:\n%s", &list)
	}
	if err := os.WriteFile(*listTo, []byte(list.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}
