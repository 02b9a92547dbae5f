package report

import (
	"fmt"
	"slices"

	"gocomm/bw"
	"gocomm/internal/results"
)

// addIdeals gives an ideal to the runs that were read from a log or a CSV, from the bandwidths of their
// links. It returns a note for a run that gocomm saved as JSON, which keeps its own.
func (r Report) addIdeals(intra, inter float64) (notes []string) {
	for _, saved := range r {
		if saved.JSON != nil {
			notes = append(notes, fmt.Sprintf("note: %q is gocomm's JSON, so it keeps the ideal that it was saved with", saved.File))
			continue
		}
		for i := range saved.Results {
			addIdeal(&saved.Results[i], bw.Cluster{Intra: intra, Inter: inter})
		}
	}
	return slices.Compact(notes)
}

func addIdeal(row *results.Row, c bw.Cluster) {
	c.Ranks, c.Nodes, row.Ideal, row.Efficiency = row.GroupSize, row.GroupNodes, nil, nil
	limits, err := c.Limits(row.Routine)
	switch {
	case c.Ranks == 0:
		row.IdealUnknown = "the file does not say how many ranks there were; give --ranks"
		return
	case c.Nodes == 0:
		row.IdealUnknown = "the file does not say how many hosts there were; give --nodes"
		return
	case err != nil:
		row.IdealUnknown = err.Error()
		return
	}
	row.Ideal, row.IdealLimit = results.Some(limits.Ideal()), "--intra-bw"
	if limits.Inter < limits.Intra {
		row.IdealLimit = "--inter-bw"
	}
	if row.BusBW != nil {
		row.Efficiency = results.Some(100 * *row.BusBW / *row.Ideal)
		if *row.Efficiency > 100 {
			row.Notes = append(row.Notes, results.AboveIdeal)
		}
	}
}
