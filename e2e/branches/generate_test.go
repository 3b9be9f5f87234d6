package branches

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// This file makes programs that are correct but for one branch, which one rank takes differently.

// A statement is of one of these types.
type (
	statement any
	// simple is a key of a language's statements.
	simple string
	call   string
	branch struct {
		condition       string
		then, otherwise []statement
		isFault         bool
	}
	loop struct {
		counter, bound string
		body           []statement
		isFault        bool
	}
)

type function struct {
	name string
	body []statement
}

// program has its functions with the callees first. The last is the main one.
type program struct {
	fault     string
	odd       int
	functions []function
}

var (
	faults      = strings.Fields("skip helper return break continue rounds else extra send")
	collectives = []simple{"barrier", "allreduce", "allgather", "bcast", "reduce"}
	// carriers each have 3 on the odd rank, and 5 on the others.
	carriers = []string{"load", "@cells", "share", "mine"}
)

type generator struct {
	*rand.Rand
	program
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) collective() statement { return pick(g, collectives...) }

// synchronizing returns one that no rank can pass alone.
func (g *generator) synchronizing() statement { return pick(g, collectives[:3]...) }

// noise returns up to some statements that keep the ranks together. Some of them depend on the rank.
func (g *generator) noise(most int) (all []statement) {
	for range g.IntN(most + 1) {
		all = append(all, pick[statement](g,
			simple("work"), g.collective(), g.collective(),
			branch{condition: "rank == 0", then: []statement{simple("print")}},
			branch{condition: pick(g, carriers...) + " > 4", then: []statement{simple("work")}, otherwise: []statement{simple("print")}},
			branch{condition: pick(g, "verbose > 0", "steps > 2", "@levels == 2"), then: []statement{g.collective()}},
			branch{condition: "verbose > 7", then: []statement{simple("return")}},
			loop{counter: "k", bound: pick(g, "steps", "@levels"), body: []statement{simple("work"), g.collective()}},
			loop{counter: "k", bound: pick(g, carriers...), body: []statement{simple("work")}},
		))
	}
	return all
}

func (g *generator) among(middle ...statement) []statement {
	return append(append(g.noise(2), middle...), g.noise(2)...)
}

// define adds a function, and returns its call.
func (g *generator) define(body []statement) statement {
	name := fmt.Sprint("phase", len(g.functions))
	g.functions = append(g.functions, function{name, body})
	return call(name)
}

// condition returns one that holds on the odd rank alone, or on all the others.
func (g *generator) condition(onOdd bool) string {
	v := pick(g, carriers...)
	if onOdd {
		return pick(g, v+" < 4", v+" == 3", fmt.Sprint("rank == ", g.odd), "steps > 1 && "+v+" < 5")
	}
	return pick(g, v+" > 3", v+" != 3", fmt.Sprint("rank != ", g.odd), "verbose > 0 || "+v+" > 4")
}

func (g *generator) faulty() []statement {
	only := func(onOdd bool, then ...statement) branch {
		return branch{condition: g.condition(onOdd), then: then, isFault: true}
	}
	switch g.fault {
	case "skip":
		return []statement{only(false, simple("work"), g.synchronizing())}
	case "helper":
		return []statement{only(false, g.define(g.among(g.synchronizing())))}
	case "return":
		return []statement{g.define(g.among(only(true, simple("return")), g.synchronizing()))}
	case "break", "continue":
		return []statement{loop{counter: "i", bound: "steps", body: []statement{simple("work"), only(true, simple(g.fault)), g.synchronizing()}}}
	case "rounds":
		return []statement{loop{counter: "i", bound: pick(g, carriers...), body: []statement{simple("work"), g.synchronizing()}, isFault: true}}
	case "else":
		b := only(true, simple("barrier"))
		b.otherwise = []statement{simple("work"), simple("allreduce")}
		return []statement{b}
	case "extra":
		return []statement{only(true, g.synchronizing())}
	}
	return []statement{only(false, simple("send")), simple("receive"), g.synchronizing()}
}

func generate(random *rand.Rand, fault string) program {
	g := &generator{random, program{fault: fault, odd: random.IntN(ranks)}}
	body := g.among(g.faulty()...)
	for range g.IntN(3) {
		body = g.among(g.define(body))
	}
	if g.IntN(2) == 0 {
		body = g.among(loop{counter: "step", bound: "steps", body: []statement{g.define(body)}})
	}
	g.define(body)
	return g.program
}
