// Package series sorts rows into sweeps, and merges the measurements of each size.
package series

import (
	"cmp"
	"slices"

	"gocomm/internal/results"
)

// Series is one call at rising sizes.
type Series struct {
	results.Call
	Points []Point
}

// Point is all that was measured at one size.
type Point struct {
	// Row is the measurement with the median time; of two, the faster.
	*results.Row
	// Fastest and Slowest are the extremes of every batch of every measurement.
	Fastest, Slowest float64
	Launches         int
	// Measurements are in order of time, the fastest first.
	Measurements []Measurement
}

// Measurement is a row, with its place among the others of its call and size.
type Measurement struct {
	*results.Row
	Repetition
	// Fastest and Slowest are the extremes of its batches.
	Fastest, Slowest float64
}

// Repetition is one time through a sweep. A soak makes several in one launch. Both fields count from 0.
type Repetition struct{ Launch, Cycle int }

// Of returns the series of some launches, in the order of their first rows.
func Of(launches ...results.Document) []Series { return By(results.Row.Call, launches) }

// By is Of with another way to tell calls apart.
func By(callOf func(results.Row) results.Call, launches []results.Document) []Series {
	var calls []results.Call
	byCall := map[results.Call][]Measurement{}
	for launch, doc := range launches {
		for i, row := range doc.Results {
			call := callOf(row)
			earlier := byCall[call]
			if earlier == nil {
				calls = append(calls, call)
			}
			fastest, slowest := extremes(&row)
			byCall[call] = append(earlier, Measurement{&doc.Results[i], Repetition{Launch: launch}, fastest, slowest})
		}
	}
	all := make([]Series, len(calls))
	for i, call := range calls {
		all[i] = Series{call, points(byCall[call])}
	}
	return all
}

func points(all []Measurement) (merged []Point) {
	slices.SortStableFunc(all, func(a, b Measurement) int { return cmp.Compare(a.Bytes, b.Bytes) })
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].Bytes == all[0].Bytes {
			n++
		}
		merged, all = append(merged, merge(all[:n:n])), all[n:]
	}
	return merged
}

// merge takes the measurements of one size, in the order in which they were made.
func merge(all []Measurement) Point {
	p := Point{Fastest: all[0].Fastest, Measurements: all}
	for i, m := range all {
		if i > 0 && all[i-1].Launch == m.Launch {
			all[i].Cycle = all[i-1].Cycle + 1
		} else {
			p.Launches++
		}
		p.Fastest, p.Slowest = min(p.Fastest, m.Fastest), max(p.Slowest, m.Slowest)
	}
	slices.SortFunc(all, func(a, b Measurement) int { return cmp.Compare(a.Time, b.Time) })
	p.Row = all[(len(all)-1)/2].Row
	return p
}

// extremes takes the batches relative to their median, which is the row's time. CSV keeps only their
// interquartile range, and the whole range is taken to be twice that.
func extremes(row *results.Row) (fastest, slowest float64) {
	samples := slices.Sorted(slices.Values(row.Samples))
	switch n := len(samples); {
	case n > 1 && samples[0] > 0:
		median := samples[(n-1)/2]
		return row.Time * (samples[0] / median), row.Time * (samples[n-1] / median)
	case row.Spread != nil && *row.Spread > 0:
		factor := 1 + *row.Spread/100
		return row.Time / factor, row.Time * factor
	default:
		return row.Time, row.Time
	}
}

// AcrossAlgorithms returns a run without its rows' algorithms and protocols if the library picked them
// size by size, as RCCL's table shows. Such rows are one curve. Where they were chosen, a size has several.
func AcrossAlgorithms(doc results.Document) results.Document {
	type point struct {
		results.Call
		bytes int64
	}
	type choice struct{ algo, proto string }
	if doc.Pattern != nil || !slices.ContainsFunc(doc.Results, func(row results.Row) bool { return row.Algo != nil || row.Proto != nil }) {
		return doc
	}
	choiceAt, choices := map[point]choice{}, map[choice]bool{}
	for _, row := range doc.Results {
		p := point{row.Call(), row.Bytes}
		own := choice{p.Algo, p.Proto}
		p.Algo, p.Proto = "", ""
		if other, seen := choiceAt[p]; seen && other != own {
			return doc
		}
		choiceAt[p], choices[own] = own, true
	}
	if len(choices) == 1 {
		return doc
	}
	doc.Results = slices.Clone(doc.Results)
	for i := range doc.Results {
		doc.Results[i].Algo, doc.Results[i].Proto = nil, nil
	}
	return doc
}
