// Package plan is the steps of the plan command: Load reads the files, Problem.Solve makes the
// schedules, and Report's methods write them out.
package plan

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gocomm/costmodel"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/plan/graphfile"
	"gocomm/internal/plan/zero3"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
	"gocomm/internal/workload/transformer"
	"gocomm/prefetch"
)

// assumedRanks share a transformer's parameters when nothing says how many do.
const assumedRanks = 8

// Source names what to plan. It has either a Graph or a Transformer.
type Source struct {
	Graph, Transformer, Model string
	// Training may leave Sequence and Ranks 0, to take them from the config and the model.
	Training zero3.Training
	Choice   curve.Key
	Scale    float64
	// JobRanks is how many ranks will run the schedules, or 0.
	JobRanks int
}

// Opener passes the named file to read, and names it in any error.
type Opener func(name string, read func(io.Reader) error) error

// Problem is a graph and the cost of its all-gathers.
type Problem struct {
	Graph *prefetch.Graph
	Curve *curve.Curve

	// gatherTimes are the slowest rank's. Some ranks leave a call long before the last, and the next call needs them all.
	gatherTimes *costmodel.Model
	curves      *curve.Set
	// scatterCurve is nil if the graph has no reduce-scatters.
	scatterCurve *curve.Curve

	scale       float64
	transformer *transformerSummary
	warnings    []string
}

type transformerSummary struct {
	Family     string `json:"family"`
	Parameters int64  `json:"parameters"`
	zero3.Training
}

// Load reads the files.
func Load(source Source, open Opener) (*Problem, error) {
	p := &Problem{scale: source.Scale}
	if err := open(source.Model, func(r io.Reader) error { return p.readModel(r, source.Choice, source.JobRanks) }); err != nil {
		return nil, err
	}
	err := open(cmp.Or(source.Graph, source.Transformer), func(r io.Reader) (err error) {
		if source.Graph == "" {
			if p.Curve.Key.Ranks() == 0 {
				source.Training.Ranks = cmp.Or(source.Training.Ranks, source.JobRanks)
			}
			return p.readTransformer(r, source.Training)
		}
		p.Graph, err = graphfile.Read(r)
		return err
	})
	if err == nil && source.Scale != 1 {
		p.Graph, err = scaled(p.Graph, source.Scale)
	}
	if err == nil {
		err = p.pickScatterCurve(source.Choice)
	}
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	return p, nil
}

func (p *Problem) readModel(r io.Reader, choice curve.Key, jobRanks int) error {
	set, err := curve.Read(r, choice)
	if err != nil {
		return err
	}
	allGather := routine.AllGather.String()
	preferred := curve.Key{curve.Routine: allGather}
	if jobRanks > 0 {
		preferred[curve.GroupSize] = strconv.Itoa(jobRanks)
	}
	c, notes, err := set.Pick(choice, preferred)
	if err != nil {
		return err
	}
	p.gatherTimes, err = c.SlowestRank()
	if err != nil {
		return err
	}
	p.curves, p.Curve, p.warnings = set, c, slices.Concat(set.Warnings, notes)
	if measured := c.Key[curve.Routine]; measured != "" && measured != allGather && choice[curve.Routine] == "" {
		p.warnings = append(p.warnings, fmt.Sprintf("warning: the model has no allgather curve, so its %s curve is used instead", measured))
	}
	if measured := c.Key.Ranks(); jobRanks > 0 && measured > 0 && measured != jobRanks {
		p.warnings = append(p.warnings, fmt.Sprintf("warning: the model was measured on %s, and this job has %d", words.Count(measured, "rank"), jobRanks))
	}
	return nil
}

// pickScatterCurve takes the reduce-scatters' curve only from the group that the all-gathers' was measured on.
func (p *Problem) pickScatterCurve(choice curve.Key) error {
	if !slices.ContainsFunc(p.Graph.Nodes(), func(n prefetch.Node) bool { return n.Kind == prefetch.ReduceScatter }) {
		return nil
	}
	p.scatterCurve = p.Curve
	choice[curve.Routine] = routine.ReduceScatter.String()
	choice[curve.GroupSize], choice[curve.GroupNodes] = p.Curve.Key[curve.GroupSize], p.Curve.Key[curve.GroupNodes]
	c, _, err := p.curves.Pick(choice, p.Curve.Key)
	if err != nil {
		p.warnings = append(p.warnings, fmt.Sprintf("note: reduce-scatters are taken to cost as much as all-gathers, because %v; "+
			"profile --routine allgather,reducescatter measures both", err))
		return nil
	}
	if c.Key == p.Curve.Key {
		return nil
	}
	slowest, err := c.SlowestRank()
	p.scatterCurve, p.Graph = c, p.Graph.WithReduceScatter(slowest)
	return err
}

func (p *Problem) readTransformer(r io.Reader, t zero3.Training) error {
	model, err := transformer.Read(r)
	if err != nil {
		return err
	}
	switch measured := p.Curve.Key.Ranks(); {
	case t.Ranks == 0 && measured == 0:
		t.Ranks = assumedRanks
		p.warnings = append(p.warnings, fmt.Sprintf("note: assuming that %d ranks share the parameters; --ranks changes that", t.Ranks))
	case t.Ranks == 0:
		t.Ranks = measured
	case measured != 0 && measured != t.Ranks:
		p.warnings = append(p.warnings, fmt.Sprintf("warning: the model was measured on %s, not %d", words.Count(measured, "rank"), t.Ranks))
	}
	t.Sequence = cmp.Or(t.Sequence, model.LongestSequence(t.Tokens))
	p.transformer = &transformerSummary{model.Family, model.Parameters(), t}
	p.Graph, err = zero3.Graph(model, t)
	return err
}

// scaled shrinks times along with sizes, which keeps the balance of compute and communication.
func scaled(graph *prefetch.Graph, factor float64) (*prefetch.Graph, error) {
	shrink := func(bytes int64) int64 { return max(min(bytes, 1), int64(math.Round(float64(bytes)*factor))) }
	nodes := graph.Nodes()
	for i := range nodes {
		n := &nodes[i]
		n.Bytes, n.Peak, n.Time = shrink(n.Bytes), shrink(n.Peak), n.Time*factor
	}
	return prefetch.NewGraph(nodes)
}
