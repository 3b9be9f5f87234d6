package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/pdbg/pdbg/"

// within reports whether a package is one of the roots, or lies below one.
func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// TestLayers checks what each package links, directly or not. The linter sees
// direct imports only.
func TestLayers(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	rules := []struct {
		name     string
		applies  func(pkg string) bool
		forbids  func(dependency string) bool
		packages int
	}{
		{
			name:    "what works on saved snapshots links neither ptrace nor Delve",
			applies: func(pkg string) bool { return within(pkg, "pdbg/ui", "pdbg/diagnose", "pdbg/snapshot") },
			forbids: func(dep string) bool {
				return within(dep, "pdbg/internal/base/ptrace", "pdbg/attach", "pdbg/agent", "github.com/go-delve")
			},
		},
		{
			name:    "internal/base lies below everything but the data model",
			applies: func(pkg string) bool { return within(pkg, "pdbg/internal/base") },
			forbids: func(dep string) bool {
				return within(dep, "pdbg") && !within(dep, "pdbg/internal/base", "pdbg/snapshot")
			},
		},
		{
			name:    "only cmd lies above agent",
			applies: func(pkg string) bool { return !within(pkg, "pdbg/cmd", "pdbg/agent") },
			forbids: func(dep string) bool { return within(dep, "pdbg/agent") },
		},
		{
			name:    "internal lies below everything but the data model",
			applies: func(pkg string) bool { return within(pkg, "pdbg/internal") && !within(pkg, "pdbg/internal/testkit") },
			forbids: func(dep string) bool { return within(dep, "pdbg") && !within(dep, "pdbg/internal", "pdbg/snapshot") },
		},
	}
	for _, rule := range rules {
		for line := range strings.Lines(strings.ReplaceAll(string(out), module, "pdbg/")) {
			words := strings.Fields(line)
			if !rule.applies(words[0]) {
				continue
			}
			rule.packages++
			if i := slices.IndexFunc(words[1:], rule.forbids); i >= 0 {
				t.Errorf("%s, but %s links %s", rule.name, words[0], words[1+i])
			}
		}
		if rule.packages == 0 {
			t.Errorf("%q applies to no package", rule.name)
		}
	}
}

// TestOnlyOnePackageCallsPtrace reads the sources of every architecture.
func TestOnlyOnePackageCallsPtrace(t *testing.T) {
	const files = `{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}
{{end}}{{range .IgnoredGoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}
{{end}}`
	out, err := exec.Command("go", "list", "-f", files, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	call := regexp.MustCompile(`\b(unix|syscall)\.(Ptrace|PTRACE_|SYS_PTRACE)\w*`)
	allowed := 0
	for line := range strings.Lines(string(out)) {
		pkg, path, ok := strings.Cut(strings.TrimSpace(line), " ")
		if !ok {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		switch name := call.Find(source); {
		case name == nil:
		case pkg == module+"internal/base/ptrace":
			allowed++
		default:
			t.Errorf("%s uses %s; go through internal/base/ptrace", path, name)
		}
	}
	if allowed == 0 {
		t.Error("no ptrace call was found at all")
	}
}
