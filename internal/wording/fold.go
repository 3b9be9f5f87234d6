package wording

import (
	"encoding/binary"
	"strconv"

	"github.com/pdbg/pdbg/snapshot"
)

// Relative explains the notation of folded rows.
const Relative = "r is each rank's own number, counted round the job; * differs from rank to rank"

// mostStates bounds the rows of a fold. The ranks that come after so many are not told apart.
const mostStates = 10_000

// OtherStates is the text of the row that has those.
const OtherStates = "in further states"

// Fold describes each of the ranks and joins those that read the same. If
// that leaves more than few rows, it also joins ranks that differ only in the
// peers and tags that describe got from j, writing those as "r+1" or "*"; it
// then reports true. Rows come in the order of their lowest ranks.
func (j *Job) Fold(ranks []int, few int, describe func(rank int) snapshot.Evidence) (rows []snapshot.Evidence, relative bool) {
	return j.FoldAlike(ranks, few, nil, describe)
}

// FoldAlike is a quicker Fold, given the number of each rank's class. Of a rank in a call, describe
// must use only what its class has in common, the peers, tags and sizes in its own queues, and
// its groups, windows and whatever makes its trace Remarkable.
func (j *Job) FoldAlike(ranks []int, few int, classOf func(rank int) int, describe func(rank int) snapshot.Evidence) (rows []snapshot.Evidence, relative bool) {
	defer func() { j.number = strconv.Itoa }()
	if j.ages {
		classOf = nil
	}
	if exact, rest := j.group(ranks, few, false, classOf, describe); len(rest) == 0 {
		for _, g := range exact {
			g.row.Ranks = snapshot.NewRankSet(g.ranks...)
			rows = append(rows, g.row)
		}
		return rows, false
	}
	groups, rest := j.group(ranks, mostStates, true, classOf, describe)
	for _, g := range groups {
		columns := g.columns
		j.number = func(n int) string {
			c := columns[0]
			columns = columns[1:]
			relative = relative || c.varies
			return c.text(n, j.Len())
		}
		row := describe(g.ranks[0])
		row.Ranks = snapshot.NewRankSet(g.ranks...)
		rows = append(rows, row)
	}
	if len(rest) > 0 {
		rows = append(rows, snapshot.Evidence{Ranks: snapshot.NewRankSet(rest...), Text: OtherStates})
	}
	return rows, relative
}

// RanksOf returns the ranks of all the rows.
func RanksOf(rows []snapshot.Evidence) snapshot.RankSet {
	sets := make([]snapshot.RankSet, len(rows))
	for i := range rows {
		sets[i] = rows[i].Ranks
	}
	return snapshot.RankSet{}.Union(sets...)
}

// likeRanks are ranks with the same description.
type likeRanks struct {
	row     snapshot.Evidence
	ranks   []int
	columns []column
}

// column sums up the numbers at one position of like ranks' descriptions.
type column struct {
	first, offset     int
	varies, irregular bool
}

func (c column) text(n, size int) string {
	switch {
	case !c.varies:
		return strconv.Itoa(n)
	case c.irregular:
		return "*"
	case c.offset == 0:
		return "r"
	case c.offset > size/2:
		return "r-" + strconv.Itoa(size-c.offset)
	}
	return "r+" + strconv.Itoa(c.offset)
}

// group sorts ranks by their descriptions, with numbers left out if blank is
// set. It stops at a rank that would make more than limit groups, and returns the rest.
func (j *Job) group(ranks []int, limit int, blank bool, classOf func(rank int) int, describe func(int) snapshot.Evidence) (groups []*likeRanks, rest []int) {
	var numbers []int
	if blank {
		j.number = func(n int) string { numbers = append(numbers, n); return "" }
	}
	var key []byte
	byText := map[string]*likeRanks{}
	size := j.Len()
	alike := patterns{classOf: classOf, table: j.Table(), entries: j.Reader(), size: size, relative: blank, known: map[string]*pattern{}}
	for at, rank := range ranks {
		if g := alike.find(rank); g != nil {
			g.ranks = append(g.ranks, rank)
			continue
		}
		numbers = numbers[:0]
		row := describe(rank)
		key = binary.AppendVarint(binary.AppendVarint(key[:0], int64(row.Line)), int64(len(numbers)))
		for _, texts := range [][]string{{row.Text, row.File, row.Function}, row.Details} {
			for _, text := range texts {
				key = append(append(key, text...), 0)
			}
		}
		g := byText[string(key)]
		if g == nil {
			if len(groups) == limit {
				return groups, ranks[at:]
			}
			g = &likeRanks{row: row}
			groups, byText[string(key)] = append(groups, g), g
		}
		for i, n := range numbers {
			offset := ((n-rank)%size + size) % size
			if len(g.ranks) == 0 {
				g.columns = append(g.columns, column{first: n, offset: offset})
			}
			c := &g.columns[i]
			c.varies = c.varies || n != c.first
			c.irregular = c.irregular || offset != c.offset || n >= size
		}
		g.ranks = append(g.ranks, rank)
		alike.learn(g)
	}
	return groups, nil
}
