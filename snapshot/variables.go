package snapshot

// Locals are the variables of the program's frames on one thread, and the program's last output.
type Locals struct {
	// Frames are innermost first.
	Frames []FrameVariables `json:"frames"`
	// Output is the last lines that the rank wrote, and JobOutput those of the whole job,
	// as far as they could be had.
	Output    []string `json:"output,omitempty"`
	JobOutput []string `json:"job_output,omitempty"`
}

// FrameVariables are the arguments and local variables of one of the program's frames.
type FrameVariables struct {
	Function  string     `json:"function"`
	File      string     `json:"file,omitempty"`
	Line      int        `json:"line,omitempty"`
	Variables []Variable `json:"variables,omitempty"`
}

// Variable is a name and the start of its value, in words.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
