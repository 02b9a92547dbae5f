// Package predict says what to expect without measuring: how long calls take by a model file, and the
// ideal bandwidth of a described cluster.
package predict

import (
	"slices"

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
	// sources has the curve for each kind of row, and used and models the distinct ones.
	sources map[curve.Key]source
	used    []curve.Key
	models  []curve.Summary
}

// source is a curve, with the summary that is too slow to make for every row.
type source struct {
	*curve.Curve
	summary    curve.Summary
	otherGroup bool
}

func (p *Predictor) pick(required, preferred curve.Key) (source, error) {
	c, notes, err := p.Curves.Pick(required, preferred)
	if err != nil {
		return source{}, err
	}
	from := source{Curve: c, summary: c.Summary()}
	p.warn(notes...)
	if p.Method == AlphaBeta && !from.summary.HasLatency() {
		p.warn("warning: the model has no size from 4 to 64 bytes, so alpha is the time of its smallest")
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
	each := Prediction{Bytes: bytes, Extrapolated: from.Extrapolates(bytes)}
	if p.Method == AlphaBeta {
		each.Time = from.Alpha + from.Beta*float64(bytes)/1e9
		return each
	}
	p.warn(from.summary.BelowSmallest(bytes))
	each.Time = from.Predict(bytes)
	return each
}

// Sizes predicts one call of each size.
func (p *Predictor) Sizes(sizes []int64) (Document, error) {
	from, err := p.pick(p.Choice, curve.Key{})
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
