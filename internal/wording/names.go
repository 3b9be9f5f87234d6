package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pdbg/pdbg/internal/commlib"
	"github.com/pdbg/pdbg/snapshot"
)

// Function names a frame's function, or else its place in its module.
func Function(f snapshot.Frame) string {
	return Name(commlib.NameOf(f))
}

// FrameLine writes a frame's function and its line, or else its address, as far as they are known.
func FrameLine(f snapshot.Frame) string {
	place := cmp.Or(Line(f.File, f.Line), f.Module)
	switch {
	case f.Signal:
		return "(signal)"
	case f.Function == "" && f.File == "":
		place = ""
	case f.File == "" && f.CallAt != 0:
		place = commlib.AddressOf(f)
	}
	return Function(f) + Around("  ", place, "")
}

// Name shortens a function's name: it leaves out the arguments of long templates, and
// writes a call of the coarray run-time as the statement that made it.
func Name(function string) string {
	const longest = 64
	if statement, ok := strings.CutPrefix(function, "_gfortran_caf_"); ok {
		return strings.ReplaceAll(statement, "_", " ")
	}
	if len(function) <= longest {
		return function
	}
	var short []rune
	depth := 0
	for i, r := range function {
		switch inOperator := strings.HasSuffix(strings.TrimRight(function[:i], "<>-="), "operator"); {
		case r == '<' && !inOperator:
			if depth++; depth == 1 {
				short = append(short, []rune("<...>")...)
			}
		case r == '>' && !inOperator && depth > 0:
			depth--
		case depth == 0:
			short = append(short, r)
		}
	}
	if len(short) > 2*longest {
		return string(short[:longest]) + "..." + string(short[len(short)-longest/2:])
	}
	return string(short)
}

// Through writes "VecNorm -> MPI_Allreduce", given the text of the call.
func Through(call *snapshot.Call, text string) string {
	return Around("", Name(call.Via), " -> ") + text
}

// JobName writes a job's command and its ID, like "`solver in.dat` (job 4711)".
func JobName(job *snapshot.Job) string {
	if job.Command == "" {
		return "job " + job.ID
	}
	return "`" + job.Command + "` (job " + job.ID + ")"
}

// Error writes an error class, and what it means.
func Error(class string) string { return class + Around(", ", commlib.ErrorMeaning(class), "") }

// FoldRecursion replaces the repeats of a run of frames with one frame that counts them.
func FoldRecursion(frames []snapshot.Frame) (folded []snapshot.Frame) {
	const longestRun, fewestTurns = 8, 3
	for len(frames) > 0 {
		length, turns := 1, 1
		for n := 1; n <= longestRun && turns < fewestTurns; n++ {
			for length, turns = n, 1; (turns+1)*n <= len(frames) && slices.Equal(frames[:n], frames[turns*n:(turns+1)*n]); {
				turns++
			}
		}
		if turns < fewestTurns {
			folded, frames = append(folded, frames[0]), frames[1:]
			continue
		}
		folded = append(folded, frames[:length]...)
		folded = append(folded, snapshot.Frame{Function: "... " + Count(length, "frame") + " " + Number(int64(turns-1)) + " times more", Origin: frames[0].Origin})
		frames = frames[turns*length:]
	}
	return folded
}
