package predict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gocomm/internal/coll/groups"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
)

// complete fills in what a call does not say of its group. It takes the measured group that agrees with
// the rest, or else assumes that the ranks fill their nodes.
func (p *Predictor) complete(group groups.Shape, measured []groups.Shape) (groups.Shape, error) {
	if group.Ranks > 0 && group.Nodes > 0 {
		group.Nodes = min(group.Nodes, group.Ranks)
		return group, nil
	}
	agreeing := slices.DeleteFunc(slices.Clone(measured), func(m groups.Shape) bool {
		return group.Ranks > 0 && m.Ranks != group.Ranks || group.Nodes > 0 && m.Nodes != group.Nodes
	})
	perNode := p.Curves.RanksPerNode
	switch {
	case len(agreeing) == 1:
		return agreeing[0], nil
	case len(agreeing) > 1:
		return group, ambiguous(agreeing)
	case perNode == 0 || slices.Contains(measured, groups.Shape{}):
		return group, nil
	case group.Nodes == 0:
		group.Nodes = (group.Ranks + perNode - 1) / perNode
	default:
		group.Ranks = group.Nodes * perNode
	}
	p.warn(fmt.Sprintf("warning: a group whose ranks or nodes are not given is taken to have %s on each node, as the model has", words.Count(perNode, "rank")))
	return group, nil
}

func ambiguous(shapes []groups.Shape) error {
	flag, number := "group-size", func(s groups.Shape) int { return s.Ranks }
	if !slices.ContainsFunc(shapes, func(s groups.Shape) bool { return s.Ranks != shapes[0].Ranks }) {
		flag, number = "group-nodes", func(s groups.Shape) int { return s.Nodes }
	}
	var choices []string
	for _, s := range shapes {
		choice := "unstated"
		if number(s) > 0 {
			choice = fmt.Sprint(number(s))
		}
		if !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	return fmt.Errorf("the model has several curves; choose one with --%s: %s", flag, words.List(choices))
}

// nearest returns the measured group whose curve stands for a group's. It is on the same kind of link,
// or else the model does not say which kind it is on.
func nearest(group groups.Shape, measured []groups.Shape, required curve.Key) (groups.Shape, error) {
	if slices.Contains(measured, group) {
		return group, nil
	}
	var sameLink, unknownLink []groups.Shape
	for _, m := range measured {
		switch {
		case m.Ranks == 1, group.Ranks == 1 && m.Ranks > 1: // one rank uses no link
		case m.Nodes > 0 && group.Nodes > 0:
			if (m.Nodes > 1) == (group.Nodes > 1) {
				sameLink = append(sameLink, m)
			}
		case m.Ranks == 0, m.Nodes == 0 && (m.Ranks == group.Ranks || group.Nodes <= 1):
			unknownLink = append(unknownLink, m)
		}
	}
	ratio := func(a, b float64) float64 { return math.Max(a/b, b/a) }
	// The ranks on each node come first, since scaling by them assumes the most.
	closer := func(a, b groups.Shape) int {
		return cmp.Or(
			cmp.Compare(ratio(a.RanksPerNode(), group.RanksPerNode()), ratio(b.RanksPerNode(), group.RanksPerNode())),
			cmp.Compare(ratio(float64(a.Nodes), float64(group.Nodes)), ratio(float64(b.Nodes), float64(group.Nodes))),
			b.Ranks-a.Ranks)
	}
	switch {
	case len(sameLink) > 0:
		return slices.MinFunc(sameLink, closer), nil
	case len(unknownLink) > 0:
		group = groups.Shape{Ranks: group.Ranks}
		return slices.MinFunc(unknownLink, closer), nil
	}
	return group, noCurve(group, measured, required)
}

// noCurve does not name the group, so that a caller can merge equal refusals.
func noCurve(group groups.Shape, measured []groups.Shape, required curve.Key) error {
	link, advice := "within one node", "Measure one with gocomm profile --group-shapes"
	switch {
	case group.Ranks == 1:
		link, advice = "for one rank", "One rank uses no link"
	case group.Nodes > 1:
		link = "across nodes"
	}
	if slices.ContainsFunc(measured, func(m groups.Shape) bool { return m.Nodes == 0 }) {
		advice += ", or give the model a group_nodes column"
	}
	name := "curve"
	if required[curve.Routine] != "" {
		name = required[curve.Routine] + " curve"
	}
	return fmt.Errorf("the model has no %s %s, only for %s. %s", name, link, words.List(words.Names(measured)), advice)
}
