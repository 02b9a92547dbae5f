package transformer

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"gocomm/internal/input/sheet"
)

// Step is one rank's calls in a training step, with equal ones merged.
type Step struct {
	Stage int
	Calls []Call // all PerStep
}

// Step returns the calls of the pipeline stage that moves the most bytes. tokens are one data-parallel
// rank's, in all of its microbatches.
func (m *Model) Step(layout Layout, gpusPerNode, tokens, microbatches int, checkpointing bool) (Step, error) {
	if err := m.Check(layout); err != nil {
		return Step{}, err
	}
	b := Batch{Tokens: tokens / microbatches, Microbatches: microbatches, Checkpointing: checkpointing}
	switch {
	case layout == Whole:
		return Step{}, errors.New("one GPU makes no calls; give at least one of --tp, --fsdp, --dp, --pp, --ep and --cp")
	case tokens%microbatches != 0:
		return Step{}, fmt.Errorf("--microbatches %d does not divide the %d tokens", microbatches, tokens)
	case b.Tokens%layout.CP != 0:
		return Step{}, fmt.Errorf("--cp %d does not divide the %d tokens of a microbatch", layout.CP, b.Tokens)
	}
	var steps []Step
	for _, stage := range m.Stages(layout, gpusPerNode) {
		steps = append(steps, Step{stage.Index, merged(stage.Calls(b), b)})
	}
	busiest := slices.MaxFunc(steps, func(a, b Step) int { return cmp.Compare(a.bytes(), b.bytes()) })
	if slices.ContainsFunc(busiest.Calls, func(c Call) bool { return c.Bytes > sheet.MaxNumber }) {
		return Step{}, fmt.Errorf("%d tokens make a call of more than 1024T; --tokens counts one data-parallel rank's", tokens)
	}
	return busiest, nil
}

func merged(calls []Call, b Batch) (rows []Call) {
	for _, c := range calls {
		times := c.InStep(b)
		c.Times, c.PerStep, c.Overlap = 0, true, Blocking
		at := slices.IndexFunc(rows, func(row Call) bool {
			row.Times = 0
			return row == c
		})
		if at < 0 {
			at, rows = len(rows), append(rows, c)
		}
		rows[at].Times += times
	}
	slices.SortStableFunc(rows, func(a, b Call) int { return cmp.Or(cmp.Compare(a.Axis, b.Axis), cmp.Compare(a.Routine, b.Routine)) })
	return rows
}

func (s Step) bytes() (total float64) {
	for _, c := range s.Calls {
		total += float64(c.Bytes) * float64(c.Times)
	}
	return total
}

// WriteCSV writes the step as a pattern file.
func (s Step) WriteCSV(w io.Writer) error {
	records := [][]string{{"routine", "num_samples", "datatype", "nranks", "TOTALBYTES", "calls", "nnodes", "parallelism"}}
	for _, c := range s.Calls {
		count := c.Bytes / c.Type.Size() / c.Routine.Blocks(c.Ranks)
		records = append(records, []string{
			c.Routine.String(), fmt.Sprint(count), c.Type.String(), fmt.Sprint(c.Ranks), fmt.Sprint(c.Bytes), fmt.Sprint(c.Times),
			fmt.Sprint(c.Nodes), c.Axis.String(),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}
