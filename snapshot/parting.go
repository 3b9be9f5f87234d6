package snapshot

// Parting is what the code and the variables of some waiting ranks show of how they came to differ.
type Parting struct {
	// Ranks are in one place and Others in another. Others is absent if all are at one line.
	Ranks  RankSet `json:"ranks"`
	Others RankSet `json:"others,omitzero"`
	// Stray is a collective that only one side has made, as the trace shows. The other side's next one took its turn.
	Stray *Stray `json:"stray,omitempty"`
	// Branches could each be the one at which they parted, the likeliest first.
	Branches []Branch `json:"branches,omitempty"`
	// Values are the loop counters and arguments that differ between ranks at one line.
	Values []Difference `json:"values,omitempty"`
}

// Stray is a collective that some ranks have made, and others have not.
type Stray struct {
	Ranks RankSet `json:"ranks"`
	Call  string  `json:"call"`
	// Caller is the first of the frames that led to it which the others did not go through.
	Caller Caller `json:"caller"`
}

// Caller is a function of the program, at a call that it makes.
type Caller struct {
	Function string `json:"function,omitempty"`
	// File is a base name.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Effect is what a branch does to the ranks that go one way at it.
type Effect string

// The effects.
const (
	// Skips has them go past the others' call. They are ahead.
	Skips Effect = "skips"
	// LeavesLoop has them leave a loop that the others are still in. They are ahead too.
	LeavesLoop Effect = "leaves-loop"
	// Diverts sends them elsewhere, where the others would not have come.
	Diverts Effect = "diverts"
	// Withholds has them go past a send or a receive that the others wait for.
	Withholds Effect = "withholds"
	// Holds keeps them in a part of the program that the others do not run, such as a master's loop.
	Holds Effect = "holds"
	// Shifts lies before the calls that wait. A collective on one of its sides may have been taken for one on the other.
	Shifts Effect = "shifts"
)

// Branch is a condition or a loop's bound that decides where a rank arrives.
type Branch struct {
	// File is a base name, and Path the whole name as it was compiled.
	File     string `json:"file"`
	Line     int    `json:"line"`
	Path     string `json:"path,omitempty"`
	Function string `json:"function,omitempty"`
	// Text is the statement, if the source was found.
	Text string `json:"text,omitempty"`
	// Then and ThenLine are the break, return or the like that follows it.
	Then     string `json:"then,omitempty"`
	ThenLine int    `json:"then_line,omitempty"`
	// Effect is what it does to Ranks.
	Effect Effect  `json:"effect"`
	Ranks  RankSet `json:"ranks"`
	// Values are those of its variables that divide the ranks as the hang does.
	Values []Difference `json:"values,omitempty"`
}

// Frame returns the branch's place.
func (b Branch) Frame() Frame {
	return Frame{Function: b.Function, File: b.Path, Line: b.Line, Origin: OriginProgram}
}

// Difference is a variable whose value, at the look, was not the same on all the ranks that were read.
type Difference struct {
	Name string `json:"name"`
	// Values start with those of the odd ranks. Odd is how many of them those are.
	Values []RankValue `json:"values"`
	Odd    int         `json:"odd"`
	// MayHaveChanged is set if the program can have written to it since the branch.
	MayHaveChanged bool `json:"may_have_changed,omitempty"`
}

// OddRanks returns the ranks with the odd values.
func (d Difference) OddRanks() (ranks RankSet) {
	for i, v := range d.Values {
		if i < d.Odd {
			ranks = ranks.Union(v.Ranks)
		}
	}
	return ranks
}

// RankValue is a value, in words, and the ranks that have it. The value is the
// program's data, and so is saved only with --locals.
type RankValue struct {
	Ranks RankSet `json:"ranks"`
	Value string  `json:"value,omitempty"`
}
