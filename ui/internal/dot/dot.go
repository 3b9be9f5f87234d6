// Package dot writes the wait-for graph in Graphviz's language.
package dot

import (
	"fmt"
	"io"
	"strings"

	"github.com/pdbg/pdbg/internal/base/safetext"
	"github.com/pdbg/pdbg/internal/wording"
	"github.com/pdbg/pdbg/snapshot"
	"github.com/pdbg/pdbg/ui/internal/view"
)

// mostBoxes is about as many nodes as a drawing can usefully hold.
const mostBoxes = 64

// Write writes one digraph, with a cluster for each job.
func Write(w io.Writer, s *snapshot.Snapshot) error {
	var b strings.Builder
	jobs := view.Jobs(s)
	fmt.Fprintf(&b, "digraph waits {\n  label=%s;\n  labelloc=t;\n", label(strings.ToUpper(string(s.Verdict))+": "+view.Headline(jobs)))
	b.WriteString("  node [shape=box, style=\"rounded,filled\", fillcolor=white];\n")
	for n, j := range jobs {
		fmt.Fprintf(&b, "  subgraph cluster_%d {\n    label=%s;\n", n, label("job "+j.ID))
		g := j.Graph(mostBoxes)
		for i, box := range g.Boxes {
			style := ""
			if box.State == view.Root {
				style = ", color=firebrick, fillcolor=mistyrose"
			}
			fmt.Fprintf(&b, "    j%dn%d [label=%s%s];\n", n, i, label(wording.Ranks(box.Ranks), box.What, box.Line), style)
		}
		for _, a := range g.Arrows {
			var style []string
			if a.Any {
				style = append(style, `style=dashed, label="any"`)
			}
			if a.OnCycle {
				style = append(style, "color=firebrick, penwidth=2")
			}
			fmt.Fprintf(&b, "    j%dn%d -> j%dn%d [%s];\n", n, a.From, n, a.To, strings.Join(style, ", "))
		}
		b.WriteString("  }\n")
	}
	b.WriteString("}\n")
	_, err := io.WriteString(w, b.String())
	return err
}

// Graphviz expands backslash sequences and HTML entities even inside quotes.
var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// label quotes the lines that are not empty as one label.
func label(lines ...string) string {
	var kept []string
	for _, line := range lines {
		if line != "" {
			kept = append(kept, escaper.Replace(safetext.Line(line)))
		}
	}
	return `"` + strings.Join(kept, `\n`) + `"`
}
