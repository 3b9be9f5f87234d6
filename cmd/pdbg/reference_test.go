package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra/doc"
)

var (
	update = flag.Bool("update", false, "write the command reference anew")
	manDir = flag.String("man", "", "also write man pages into this `folder`")
)

// TestReferenceIsCurrent keeps docs/reference/commands.md equal to the commands' help.
func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/commands.md"
	root := rootCommand()
	root.DisableAutoGenTag = true
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\n<!-- Written by `make generate` from the commands' own help. -->\n\n%s\n", root.Long)
	fmt.Fprintf(&page, "\nEvery command takes:\n\n```\n%s```\n", root.PersistentFlags().FlagUsages())
	for _, cmd := range root.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```\n%s\n", cmd.Name(), cmd.Short, cmd.UseLine())
		for _, part := range []string{cmd.Long, cmd.Example, cmd.LocalFlags().FlagUsages()} {
			if part != "" {
				fmt.Fprintf(&page, "\n%s\n", strings.TrimRight(part, "\n"))
			}
		}
		page.WriteString("```\n")
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != page.String() {
		t.Errorf("%s is stale; run `make generate`", path)
	}
	if *manDir != "" {
		if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "pdbg"}, *manDir); err != nil {
			t.Fatal(err)
		}
	}
}
