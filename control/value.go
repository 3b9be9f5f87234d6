package control

// Value is the value of a variable or an expression.
type Value struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
	// Text is the value, or its start, unless Error says why there is none.
	Text  string `json:"text,omitempty"`
	Error string `json:"error,omitempty"`
	// Number is set for a finite number.
	Number *float64 `json:"number,omitempty"`
	// Children is the number of its members or, if Indexed is set, elements.
	Children int64 `json:"children,omitempty"`
	Indexed  bool  `json:"indexed,omitempty"`
	// Digest is a hash of all of it but its addresses. If Partial is set, the
	// value is so large and intricate that only a first part went into that.
	Digest  string `json:"digest,omitempty"`
	Partial bool   `json:"partial,omitempty"`
	// Statistics are those of an array of real numbers or integers.
	Statistics *Statistics `json:"statistics,omitempty"`
	Picture    *Picture    `json:"picture,omitempty"`
}

// Statistics sum up an array. Min, Max and Mean are of its finite elements.
type Statistics struct {
	Count int64   `json:"count"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	Mean  float64 `json:"mean"`
	// NotFinite counts the NaNs and infinities. First is the first of them, and
	// FirstAt its subscripts.
	NotFinite int64  `json:"not_finite,omitempty"`
	First     string `json:"first,omitempty"`
	FirstAt   string `json:"first_at,omitempty"`
}

// Picture is an array shrunk to a grid. That of a vector has one row.
type Picture struct {
	Columns int `json:"columns"`
	// Bins are row by row. Each stands for a run or a rectangle of elements.
	Bins []Bin `json:"bins"`
	// Across and Down say which subscripts the columns and rows go through.
	Across string `json:"across"`
	Down   string `json:"down,omitempty"`
}

// Bin is the range of the finite ones among some elements, if there are any.
type Bin struct {
	Min       float64 `json:"min"`
	Max       float64 `json:"max"`
	Finite    bool    `json:"finite,omitempty"`
	NotFinite bool    `json:"not_finite,omitempty"`
}
