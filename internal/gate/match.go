package gate

import (
	"cmp"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
)

// pair is a size of one call, on both sides.
type pair struct{ old, new series.Point }

func (p pair) ratio() float64 { return p.new.Time / p.old.Time }

// timed is false if any measurement has a time of 0.
func (p pair) timed() bool { return p.old.Fastest > 0 && p.new.Fastest > 0 }

// curve is one call on both sides, with the sizes that both have.
type curve struct {
	old, new series.Series
	pairs    []pair
}

// match pairs the rows that have one identity, and returns the old series that found no partner. A call
// that leaves something unstated, as a pasted table does, pairs with one that states it, if there is no
// other choice for either.
func match(before, after []results.Document) (curves []curve, unmatched []series.Series) {
	callOf := identity(before, after)
	old, fresh := series.By(callOf, before), series.By(callOf, after)
	oldLeft, freshLeft := without(old, fresh), without(fresh, old)
	byCall := index(old)
	var partners []series.Series
	for _, s := range fresh {
		c := curve{old: byCall[s.Call], new: s}
		if c.old.Points == nil {
			if fits := fitting(oldLeft, s.Call); len(fits) == 1 && len(fitting(freshLeft, fits[0].Call)) == 1 {
				c.old = fits[0]
			}
		}
		for _, p := range s.Points {
			if i, found := slices.BinarySearchFunc(c.old.Points, p.Bytes, func(p series.Point, bytes int64) int {
				return cmp.Compare(p.Bytes, bytes)
			}); found {
				c.pairs = append(c.pairs, pair{c.old.Points[i], p})
			}
		}
		curves, partners = append(curves, c), append(partners, c.old)
	}
	return curves, without(old, partners)
}

// identity leaves out the algorithm and protocol, so that Ring can be compared with Tree, unless a
// side has measured one size of the routine in several ways.
func identity(sides ...[]results.Document) func(results.Row) results.Call {
	several := map[string]bool{}
	for _, docs := range sides {
		seen := map[rowKey]results.Call{}
		for _, doc := range docs {
			for _, row := range doc.Results {
				call := row.Call()
				key := rowKey{untuned(call), row.Bytes}
				if earlier, found := seen[key]; found && earlier != call {
					several[call.Routine] = true
				}
				seen[key] = call
			}
		}
	}
	return func(row results.Row) results.Call {
		if several[row.Routine] {
			return row.Call()
		}
		return untuned(row.Call())
	}
}

type rowKey struct {
	results.Call
	bytes int64
}

func untuned(call results.Call) results.Call {
	call.Algo, call.Proto = "", ""
	return call
}

func index(all []series.Series) map[results.Call]series.Series {
	byCall := map[results.Call]series.Series{}
	for _, s := range all {
		byCall[s.Call] = s
	}
	return byCall
}

func without(all, others []series.Series) []series.Series {
	taken := index(others)
	return slices.DeleteFunc(slices.Clone(all), func(s series.Series) bool { return taken[s.Call].Points != nil })
}

func fitting(all []series.Series, a results.Call) (fits []series.Series) {
	for _, s := range all {
		if b := s.Call; agree(a.Routine, b.Routine) && agree(a.DType, b.DType) && agree(a.Op, b.Op) && agree(a.Root, b.Root) &&
			agree(a.Placement, b.Placement) && agree(a.GroupSize, b.GroupSize) && agree(a.GroupNodes, b.GroupNodes) &&
			agree(a.Algo, b.Algo) && agree(a.Proto, b.Proto) && a.Shape == b.Shape {
			fits = append(fits, s)
		}
	}
	return fits
}

func agree[T comparable](a, b T) bool {
	var unstated T
	return a == b || a == unstated || b == unstated
}
