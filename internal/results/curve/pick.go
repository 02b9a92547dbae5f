package curve

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gocomm/internal/coll/groups"
	"gocomm/internal/words"
)

// Pick returns the curve that has what is required. Among several it takes what is preferred, or
// the nearest number to it, and then the usual value. It returns a note for each choice of its own.
// A curve that does not state a trait meets any requirement.
func (set *Set) Pick(required, preferred Key) (c *Curve, notes []string, err error) {
	left, err := set.meeting(required)
	if err != nil {
		return nil, nil, err
	}
	return set.choose(left, preferred)
}

// Groups returns those of the curves that have what is required. Without a routine, they must share one.
func (set *Set) Groups(required Key) (shapes []groups.Shape, err error) {
	left, err := set.meeting(required)
	if err != nil {
		return nil, err
	}
	if routines := values(left, Routine); len(routines) > 1 {
		return nil, several(Routine, routines)
	}
	seen := map[groups.Shape]bool{}
	for _, s := range left {
		if shape := s.key.Group(); !seen[shape] {
			seen[shape], shapes = true, append(shapes, shape)
		}
	}
	return shapes, nil
}

// PickFor is Pick among the curves of one of the Groups.
func (set *Set) PickFor(group groups.Shape, required, preferred Key) (c *Curve, notes []string, err error) {
	left, err := set.meeting(required)
	if err != nil {
		return nil, nil, err
	}
	return set.choose(slices.DeleteFunc(slices.Clone(left), func(s *series) bool { return s.key.Group() != group }), preferred)
}

func (set *Set) meeting(required Key) ([]*series, error) {
	left := set.series
	for t := range traitCount {
		if required[t] == "" {
			continue
		}
		found := matching(left, t, required[t])
		if len(found) == 0 {
			found = matching(left, t, "")
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the model has no curve with %s %s, only %s", traits[t].flag, required[t], listed(values(left, t)))
		}
		left = found
	}
	return left, nil
}

func several(t Trait, choices []string) error {
	return fmt.Errorf("the model has several curves; choose one with --%s: %s", traits[t].flag, listed(choices))
}

func (set *Set) choose(left []*series, preferred Key) (c *Curve, notes []string, err error) {
	for t := range traitCount {
		choices, trait := values(left, t), traits[t]
		chosen, ok := closest(choices, preferred[t], t)
		switch {
		case ok:
		case trait.usual == nil:
			return nil, nil, several(t, choices)
		default:
			inOrder := slices.Concat(trait.usual, choices)
			chosen = inOrder[slices.IndexFunc(inOrder, func(value string) bool { return slices.Contains(choices, value) })]
			notes = append(notes, choiceNote(t, choices, chosen))
		}
		left = matching(left, t, chosen)
	}
	c, err = set.build(left[0])
	return c, notes, err
}

func choiceNote(t Trait, choices []string, chosen string) string {
	if t == Placement && !slices.Contains(choices, "") {
		return "note: the model has in-place and out-of-place curves. Using in-place; --placement changes that"
	}
	return fmt.Sprintf("note: the model has curves that differ in %[1]s (%[2]s). Using %[3]s; --%[1]s changes that", traits[t].flag, listed(choices), label(chosen))
}

func matching(all []*series, t Trait, value string) []*series {
	return slices.DeleteFunc(slices.Clone(all), func(s *series) bool { return s.key[t] != value })
}

func values(all []*series, t Trait) (distinct []string) {
	seen := map[string]bool{}
	for _, s := range all {
		if value := s.key[t]; !seen[value] {
			seen[value], distinct = true, append(distinct, value)
		}
	}
	return distinct
}

func closest(choices []string, preferred string, t Trait) (chosen string, ok bool) {
	switch {
	case len(choices) == 1:
		return choices[0], true
	case preferred == "":
		return "", false
	case t == GroupSize:
		wanted, _ := strconv.ParseFloat(preferred, 64)
		distance := func(choice string) float64 {
			n, _ := strconv.ParseFloat(choice, 64)
			return math.Abs(math.Log(n / wanted))
		}
		return slices.MinFunc(choices, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) }), true
	default:
		return preferred, slices.Contains(choices, preferred)
	}
}

func label(value string) string { return cmp.Or(value, "unstated") }

func listed(choices []string) string {
	labels := make([]string, len(choices))
	for i, choice := range choices {
		labels[i] = label(choice)
	}
	return words.List(labels)
}
