// Package predict says what to expect without measuring: how long calls take by a model file, and the
// ideal bandwidth of a described cluster.
package predict

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
)

// The values of Predictor.Method.
const (
	Piecewise = "piecewise"
	AlphaBeta = "alphabeta"
)

// Predictor makes one document, and collects its warnings.
type Predictor struct {
	Curves *curve.Set
	Choice curve.Key
	Method string

	warnings []string
	// sources has the answer for each kind of row, and used and models the distinct curves.
	sources map[rowKind]answer
	used    []curve.Key
	models  []curve.Summary
}

// source is how a group's times come from a curve. It has what is too slow to work out for every row.
type source struct {
	*curve.Curve
	summary curve.Summary
	group   groups.Shape
	// estimated means that the curve was measured on another group.
	estimated bool
	scaling   scaling
	latency   float64
}

// find returns the source for a group. Among that group's curves, it chooses as Pick does.
func (p *Predictor) find(group groups.Shape, required, preferred curve.Key) (source, error) {
	measured, err := p.Curves.Groups(required)
	if err != nil {
		return source{}, err
	}
	if group, err = p.complete(group, measured); err != nil {
		return source{}, err
	}
	near, err := nearest(group, measured, required)
	if err != nil {
		return source{}, err
	}
	c, notes, err := p.Curves.PickFor(near, required, preferred)
	if err != nil {
		return source{}, err
	}
	from := source{Curve: c, summary: c.Summary(), group: group, scaling: unscaled, latency: c.Latency()}
	p.warn(notes...)
	if p.Method == AlphaBeta && !from.summary.HasLatency() {
		p.warn("warning: the model has no size from 4 to 64 bytes, so alpha is the time of its smallest")
	}
	differs := func(stated, wanted int) bool { return stated > 0 && wanted > 0 && stated != wanted }
	from.estimated = differs(near.Ranks, group.Ranks) || differs(near.Nodes, group.Nodes)
	if near.Ranks > 0 && near.Nodes == 0 && (from.estimated || group.Nodes > 0) {
		p.warn("warning: the model does not say how many nodes its groups span, so its times may be those of another kind of link")
	}
	if !from.estimated {
		return from, nil
	}
	r, err := routine.Parse(cmp.Or(c.Key[curve.Routine], required[curve.Routine]))
	if err != nil {
		return from, fmt.Errorf("the model's curve is for %s, and only a collective that --routine names can be scaled to %s", near, group)
	}
	from.scaling = newScaling(r, near, group, p.Curves.MaxNICs())
	if r == routine.SendRecv && near.Nodes > 1 && near.Ranks > near.Nodes {
		// Most ranks of such a ring have both neighbours on their own node, so the mean is not the network's time.
		slowest := *c
		slowest.Model, err = c.SlowestRank()
		if err != nil {
			return from, err
		}
		slowest.Alpha, slowest.Beta = slowest.AlphaBeta()
		from.Curve = &slowest
	}
	return from, nil
}

func (p *Predictor) warn(warnings ...string) {
	const maxWarnings = 20
	for _, warning := range warnings {
		if warning != "" && len(p.warnings) < maxWarnings && !slices.Contains(p.warnings, warning) {
			p.warnings = append(p.warnings, warning)
		}
	}
}

func (p *Predictor) predict(from source, bytes int64) Prediction {
	each := Prediction{Bytes: bytes, Extrapolated: from.Extrapolates(bytes), Estimated: from.estimated}
	if from.estimated {
		each.EstimatedFrom = from.Key.Group()
	}
	if p.Method == AlphaBeta {
		each.Time = from.scaling.steps*from.Alpha + from.scaling.load*from.Beta*float64(bytes)/1e9
		return each
	}
	p.warn(from.summary.BelowSmallest(bytes))
	each.Time = from.scaling.apply(from.Predict(bytes), from.latency)
	return each
}

// Sizes predicts one call of each size, on the group that Choice describes.
func (p *Predictor) Sizes(sizes []int64) (Document, error) {
	group, required := p.Choice.Group(), p.Choice
	if group.Ranks > 0 && group.Nodes > group.Ranks {
		return Document{}, fmt.Errorf("--group-nodes %d is more than --group-size %d", group.Nodes, group.Ranks)
	}
	required[curve.GroupSize], required[curve.GroupNodes] = "", ""
	from, err := p.find(group, required, curve.Key{})
	if err != nil {
		return Document{}, err
	}
	predictions := make([]Prediction, len(sizes))
	for i, bytes := range sizes {
		predictions[i] = p.predict(from, bytes)
	}
	return p.document([]curve.Summary{from.summary}, predictions), nil
}

// Warnings returns those about the curves, and about the predictions so far.
func (p *Predictor) Warnings() []string {
	return append(append([]string{}, p.Curves.Warnings...), p.warnings...)
}

func (p *Predictor) document(models []curve.Summary, predictions []Prediction) Document {
	return Document{Kind: results.NewKind("predict"), Method: p.Method, Models: models, Predictions: predictions, Warnings: p.Warnings()}
}
