package gate

import (
	"cmp"
	"maps"
	"slices"

	"gocomm/internal/results/series"
	"gocomm/internal/words"
)

// gaps counts the rows that only one side has, and returns a decision for each gap that prevents a pass.
func (c *Comparison) gaps(all []matched, old references) (decisions []Decision) {
	for _, m := range all {
		where := ""
		if len(all) > 1 && m.new.name != "" {
			where = " on " + m.new.name
		}
		lacking, partial := countPoints(m.unmatched...), false
		for _, curve := range m.curves {
			lacking += len(curve.old.Points) - len(curve.pairs)
			c.OnlyNew += len(curve.new.Points) - len(curve.pairs)
			partial = partial || fewestSizes(curve.new) < fewestSizes(curve.old)
			if curve.old.Points != nil && !curve.reachesPlateau() {
				decisions = append(decisions, Inconclusive.Because("the old run lacks the largest sizes of %s", curve.new.Call))
			}
		}
		c.OnlyOld += lacking
		switch {
		case m.rows() == 0:
			decisions = append(decisions, Inconclusive.Because("the new run%s has no row in common with the old", where))
		case lacking > 0:
			decisions = append(decisions, Inconclusive.Because("the new run%s lacks %s of the old", where, words.Count(lacking, "row")))
		case partial:
			decisions = append(decisions, Inconclusive.Because("a new launch or cycle%s lacks rows that the others have", where))
		}
	}
	var names []string
	for _, s := range old.missingFrom(all) {
		c.OnlyOld += countPoints(series.Of(s.launches...)...)
		names = append(names, cmp.Or(s.name, "unnamed hosts"))
	}
	if names != nil {
		decisions = append(decisions, Inconclusive.Because("the new file lacks the old one's run on %s", words.List(names)))
	}
	return decisions
}

// missingFrom returns the old host sets that nothing has taken the place of. Other hosts may do so, if they ran the same rows.
func (r references) missingFrom(all []matched) (missing []*hostSet) {
	used, replaced, otherHosts := map[*hostSet]bool{}, map[*hostSet]bool{}, false
	for _, m := range all {
		used[m.old], replaced[r.fastestFor[m.old]] = true, true
		otherHosts = otherHosts || r.byKey[m.new.key] == nil
	}
	for _, key := range slices.Sorted(maps.Keys(r.byKey)) {
		if s := r.byKey[key]; !used[s] && (!otherHosts || !replaced[r.fastestFor[s]]) {
			missing = append(missing, s)
		}
	}
	return missing
}

func (c curve) reachesPlateau() bool {
	largest := c.new.Points[len(c.new.Points)-1].Bytes
	return len(c.pairs) > 0 && c.pairs[len(c.pairs)-1].new.Bytes >= largest/plateauRatio
}

// fewestSizes returns how many sizes the shortest repetition has.
func fewestSizes(s series.Series) int {
	sizes := map[series.Repetition]int{}
	for _, p := range s.Points {
		for _, m := range p.Measurements {
			sizes[m.Repetition]++
		}
	}
	fewest := len(s.Points)
	for _, n := range sizes {
		fewest = min(fewest, n)
	}
	return fewest
}

func countPoints(all ...series.Series) (n int) {
	for _, s := range all {
		n += len(s.Points)
	}
	return n
}
