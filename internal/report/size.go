package report

import (
	"fmt"
	"slices"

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
