package curve

import (
	"strconv"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Trait is one way in which curves differ.
type Trait int

// The traits, in the order in which they narrow a choice.
const (
	Routine Trait = iota
	GroupSize
	GroupNodes
	LastAxis
	Algo
	Proto
	Placement
	DType
	Op
	Root
	traitCount
)

// Key has a value for each trait, or "" where that is unknown or not asked for.
type Key [traitCount]string

// A trait that has no usual values changes the time too much to be chosen for the user.
var traits = [traitCount]struct {
	flag      string
	canonical func(string) string
	usual     []string
}{
	Routine:    {"routine", routineName, nil},
	GroupSize:  {"group-size", words.Fold, nil},
	GroupNodes: {"group-nodes", words.Fold, nil},
	LastAxis:   {"last-axis", words.Fold, nil},
	Algo:       {"algo", words.Fold, nil},
	Proto:      {"proto", words.Fold, nil},
	Placement:  {"placement", words.Fold, []string{results.InPlace}},
	DType:      {"dtype", words.Spelling(dtype.Parse), []string{"bfloat16", "float16", "float32"}},
	Op:         {"op", words.Spelling(dtype.ParseOp), []string{"sum"}},
	Root:       {"root", words.Fold, []string{"0"}},
}

var routineName = words.Spelling(routine.Parse)

// FromFlags returns the key that the flags ask for. value returns "" for one that is not given.
func FromFlags(value func(flag string) string) (key Key) {
	for t := range key {
		key[t] = value(traits[t].flag)
	}
	return key.canonical()
}

func keyOf(row results.Row) Key {
	key := Key{
		Routine: row.Routine, GroupSize: results.Stated(row.GroupSize), GroupNodes: results.Stated(row.GroupNodes),
		Algo: "default", Proto: "default", Placement: row.Placement, DType: row.DType,
	}
	for t, text := range map[Trait]*string{Algo: row.Algo, Proto: row.Proto, Op: row.Op} {
		if text != nil {
			key[t] = *text
		}
	}
	// An operation on the last axis moves pieces of that length, and any other does not depend on the shape.
	if r, err := routine.ParseOnAxis(row.Routine); err == nil && r.Last && len(row.Shape) > 0 {
		key[LastAxis] = strconv.FormatInt(row.Shape[len(row.Shape)-1], 10)
	}
	if row.Root != nil {
		key[Root] = strconv.Itoa(*row.Root)
	}
	return key.canonical()
}

// canonical also makes a file's text safe to print.
func (k Key) canonical() Key {
	for t, value := range k {
		if value != "" {
			quoted := strconv.Quote(traits[t].canonical(value))
			k[t] = quoted[1 : len(quoted)-1]
		}
	}
	return k
}

// Ranks returns the group size, or 0 if it is unknown.
func (k Key) Ranks() int {
	ranks, _ := strconv.Atoi(k[GroupSize])
	return ranks
}

// Group returns the shape of the group, as far as it is known.
func (k Key) Group() groups.Shape {
	nodes, _ := strconv.Atoi(k[GroupNodes])
	return groups.Shape{Ranks: k.Ranks(), Nodes: nodes}
}
