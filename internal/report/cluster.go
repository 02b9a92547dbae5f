package report

import (
	"fmt"
	"slices"

	"gocomm/bw"
	"gocomm/internal/results"
	"gocomm/internal/results/perflog"
	"gocomm/internal/words"
)

// setSize gives a number of ranks and of nodes, where it is not 0, to the runs whose file does not say.
// It returns a note for each run that keeps its own, or still needs one.
func (r Report) setSize(ranks, nodes int) (notes []string, err error) {
	for i := range r {
		saved := &r[i]
		keeps := func(flag string, given, own int, noun string) {
			if given > 0 && own > 0 && own != given {
				notes = append(notes, fmt.Sprintf("note: %q ran on %s, so --%s %d does not apply to it", saved.File, words.Count(own, noun), flag, given))
			}
		}
		keeps("ranks", ranks, saved.Ranks, "rank")
		keeps("nodes", nodes, saved.Nodes, "host")
		if saved.JSON != nil || len(saved.Results) == 0 {
			continue
		}
		if ranks > 0 && saved.Ranks == 0 {
			perflog.SetRanks(&saved.Document, ranks)
		}
		if saved.Source != nil && saved.Source.PerRank {
			notes = append(notes, fmt.Sprintf("warning: %q: the sizes of %s are one rank's share; give --ranks for the totals and the bandwidths",
				saved.File, saved.Results[0].Routine))
		}
		if nodes > 0 && saved.Nodes == 0 {
			if err := setNodes(&saved.Document, nodes); err != nil {
				return nil, fmt.Errorf("%q: %w", saved.File, err)
			}
		}
	}
	return slices.Compact(notes), nil
}

func setNodes(doc *results.Document, nodes int) error {
	doc.Nodes = nodes
	for i := range doc.Results {
		row := &doc.Results[i]
		if row.GroupNodes != 0 {
			continue
		}
		if 0 < row.GroupSize && row.GroupSize < nodes {
			return fmt.Errorf("--nodes %d is more than the run's %s", nodes, words.Count(row.GroupSize, "rank"))
		}
		row.GroupNodes = nodes
	}
	return nil
}

// addIdeals gives an ideal to the runs that were read from a log or a CSV, from the bandwidths of their
// links. It returns a note for a run that gocomm saved as JSON, which keeps its own.
func (r Report) addIdeals(intra, inter float64) (notes []string) {
	for _, saved := range r {
		if saved.JSON != nil {
			notes = append(notes, fmt.Sprintf("note: %q is gocomm's JSON, so it keeps the ideal that it was saved with", saved.File))
			continue
		}
		for i := range saved.Results {
			addIdeal(&saved.Results[i], bw.Cluster{Intra: intra, Inter: inter}, saved.Backend == "nccl")
		}
	}
	return slices.Compact(notes)
}

func addIdeal(row *results.Row, c bw.Cluster, onNCCL bool) {
	c.Ranks, c.Nodes, row.Ideal, row.Efficiency = row.GroupSize, row.GroupNodes, nil, nil
	limits, err := c.Limits(row.Routine)
	if onNCCL {
		limits, err = c.NCCLLimits(row.Routine, row.Algorithm())
	}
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
