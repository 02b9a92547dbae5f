package series

import (
	"slices"

	"gocomm/internal/results"
)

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
