package branches

import (
	"fmt"
	"strings"
)

// This file writes a generated program in each language.

// language has the text of each construct. An empty one is left out.
type language struct {
	name, extension string
	// head and tail are around the functions. ODD and MAIN stand for the odd rank and the outermost function.
	head, tail                              string
	function, endFunction, call             string
	branch, otherwise, endBranch, loop, end string
	statements                              map[simple]string
	// spelling turns a condition of C into the language's, where @ selects a member of the mesh.
	spelling *strings.Replacer
}

var cStatements = map[simple]string{
	"work": "total += total / 3 + rank;", "print": `printf("%f\n", total);`, "return": "return;", "break": "break;", "continue": "continue;",
	"barrier":   "MPI_Barrier(MPI_COMM_WORLD);",
	"allreduce": "MPI_Allreduce(&total, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);",
	"allgather": "MPI_Allgather(&total, 1, MPI_DOUBLE, all, 1, MPI_DOUBLE, MPI_COMM_WORLD);",
	"bcast":     "MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);",
	"reduce":    "MPI_Reduce(&total, &sum, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);",
	"send":      "MPI_Send(&total, 1, MPI_DOUBLE, (rank + 1) % 4, 7, MPI_COMM_WORLD);",
	"receive":   "MPI_Recv(&sum, 1, MPI_DOUBLE, (rank + 3) % 4, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);",
}

const cMain = `int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("ready");
    fflush(stdout);
    verbose = argc - 1;
    steps = argc + 2;
    load = rank == ODD ? 3 : 5;
    %s
    MPI_Finalize();
    return 0;
}
`

var languages = []language{
	{
		name: "C", extension: ".c",
		head:     "#include <mpi.h>\n#include <stdio.h>\nstruct mesh { int cells, levels; };\nint rank, verbose, steps, load;\nstatic double total, sum, all[4];\n",
		tail:     fmt.Sprintf(cMain, "struct mesh m = {load, steps - 1};\n    MAIN(&m, load);"),
		function: "void %s(const struct mesh *grid, int share) {\n    int mine = share * (verbose + 1);", endFunction: "}", call: "%s(grid, share);",
		branch: "if (%s) {", otherwise: "} else {", endBranch: "}", loop: "for (int %[1]s = 0; %[1]s < %[2]s; %[1]s++) {", end: "}",
		statements: cStatements, spelling: strings.NewReplacer("@", "grid->"),
	},
	{
		name: "C++", extension: ".cpp",
		head: "#include <mpi.h>\n#include <cstdio>\n#include <vector>\nnamespace { int rank, verbose, steps, load; double total, sum, all[4]; }\n" +
			"struct Solver {\nstd::vector<double> cells;\nint levels;\n",
		tail:     "};\n" + fmt.Sprintf(cMain, "Solver solver{std::vector<double>(load), steps - 1};\n    solver.MAIN(load);"),
		function: "void %s(int share) {\n    const std::vector<int> scratch(share);\n    const int mine = scratch.size();", endFunction: "}", call: "%s(share);",
		branch: "if (%s) {", otherwise: "} else {", endBranch: "}", loop: "for (int %[1]s = 0; %[1]s < %[2]s; ++%[1]s) {", end: "}",
		statements: cStatements, spelling: strings.NewReplacer("@cells", "(int)cells.size()", "@", ""),
	},
	{
		name: "Fortran", extension: ".f90",
		head: "module solver\nuse mpi\nimplicit none\ntype mesh\n    integer :: cells, levels\nend type\n" +
			"integer :: rank, verbose, steps, load, ierr\nreal(8) :: total = 0, summed = 0, each(4)\ncontains\n",
		tail: "end module\nprogram main\nuse solver\ntype(mesh) :: m\ncall MPI_Init(ierr)\ncall MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)\n" +
			"print *, 'ready'\nflush(6)\nverbose = command_argument_count()\nsteps = verbose + 3\nload = merge(3, 5, rank == ODD)\nm = mesh(load, steps - 1)\ncall MAIN(m, load)\ncall MPI_Finalize(ierr)\nend program\n",
		function:    "subroutine %s(grid, share)\n    type(mesh), intent(in) :: grid\n    integer, intent(in) :: share\n    integer :: mine, i, k, step\n    mine = share * (verbose + 1)",
		endFunction: "end subroutine", call: "call %s(grid, share)",
		branch: "if (%s) then", otherwise: "else", endBranch: "end if", loop: "do %s = 1, %s", end: "end do",
		statements: map[simple]string{
			"work": "total = total + total / 3 + rank", "print": "print *, total", "return": "return", "break": "exit", "continue": "cycle",
			"barrier":   "call MPI_Barrier(MPI_COMM_WORLD, ierr)",
			"allreduce": "call MPI_Allreduce(total, summed, 1, MPI_DOUBLE_PRECISION, MPI_SUM, &\n        MPI_COMM_WORLD, ierr)",
			"allgather": "call MPI_Allgather(total, 1, MPI_DOUBLE_PRECISION, each, 1, MPI_DOUBLE_PRECISION, MPI_COMM_WORLD, ierr)",
			"bcast":     "call MPI_Bcast(summed, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierr)",
			"reduce":    "call MPI_Reduce(total, summed, 1, MPI_DOUBLE_PRECISION, MPI_MAX, 0, MPI_COMM_WORLD, ierr)",
			"send":      "call MPI_Send(total, 1, MPI_DOUBLE_PRECISION, mod(rank + 1, 4), 7, MPI_COMM_WORLD, ierr)",
			"receive":   "call MPI_Recv(summed, 1, MPI_DOUBLE_PRECISION, mod(rank + 3, 4), 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)",
		},
		spelling: strings.NewReplacer("@", "grid%", "&&", ".and.", "||", ".or.", "!=", "/="),
	},
	{
		name: "Python", extension: ".py",
		head: "import sys\nfrom array import array\nfrom mpi4py import MPI\ncomm = MPI.COMM_WORLD\nrank = comm.rank\nverbose = len(sys.argv) - 1\nsteps = verbose + 3\n" +
			"load = 3 if rank == ODD else 5\ntotal, summed, each = array('d', [0]), array('d', [0]), array('d', [0] * 4)\n" +
			"class Mesh:\n    def __init__(self):\n        self.cells, self.levels = load, steps - 1\n",
		tail:     "print('ready', flush=True)\nm = Mesh()\nMAIN(m, load)\n",
		function: "def %s(grid, share):\n    mine = share * (verbose + 1)", call: "%s(grid, share)",
		branch: "if %s:", otherwise: "else:", loop: "for %s in range(%s):",
		statements: map[simple]string{
			"work": "total[0] += total[0] / 3 + rank", "print": "print(total[0])", "return": "return", "break": "break", "continue": "continue",
			"barrier": "comm.Barrier()", "allreduce": "comm.Allreduce(total, summed)", "allgather": "comm.Allgather(total, each)",
			"bcast": "comm.Bcast(summed, root=0)", "reduce": "comm.Reduce(total, summed, op=MPI.MAX)",
			"send": "comm.Send(total, (rank + 1) % 4, 7)", "receive": "comm.Recv(summed, (rank + 3) % 4, 7)",
		},
		spelling: strings.NewReplacer("@", "grid.", "&&", "and", "||", "or"),
	},
}

type writer struct {
	*language
	text strings.Builder
	// fault is the line of the faulty branch.
	fault int
}

func (w *writer) line(depth int, text string) {
	if text != "" {
		w.text.WriteString(strings.Repeat("    ", depth) + text + "\n")
	}
}

func (w *writer) mark(isFault bool) {
	if isFault {
		w.fault = strings.Count(w.text.String(), "\n") + 1
	}
}

func (w *writer) block(depth int, body []statement) {
	for _, s := range body {
		switch s := s.(type) {
		case simple:
			w.line(depth, w.statements[s])
		case call:
			w.line(depth, fmt.Sprintf(w.call, s))
		case branch:
			w.mark(s.isFault)
			w.line(depth, fmt.Sprintf(w.branch, w.spelling.Replace(s.condition)))
			w.block(depth+1, s.then)
			if s.otherwise != nil {
				w.line(depth, w.otherwise)
				w.block(depth+1, s.otherwise)
			}
			w.line(depth, w.endBranch)
		case loop:
			w.mark(s.isFault)
			w.line(depth, fmt.Sprintf(w.loop, s.counter, w.spelling.Replace(s.bound)))
			w.block(depth+1, s.body)
			w.line(depth, w.end)
		}
	}
}

// write returns a program's text, and the line of its fault.
func (l *language) write(p program) (text string, fault int) {
	w := &writer{language: l}
	w.text.WriteString(l.head)
	for _, f := range p.functions {
		w.line(0, fmt.Sprintf(l.function, f.name))
		w.block(1, f.body)
		w.line(0, l.endFunction)
	}
	w.text.WriteString(l.tail)
	return strings.NewReplacer("ODD", fmt.Sprint(p.odd), "MAIN", p.functions[len(p.functions)-1].name).Replace(w.text.String()), w.fault
}
