// Package predict answers how long calls take, from a model file.
package predict

import (
	"fmt"
	"slices"
	"strconv"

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
	Curves   *curve.Set
	Choice   curve.Key
	Method   string
	Warnings []string
}

type document[T any] struct {
	results.Kind
	Method      string          `json:"method"`
	Models      []curve.Summary `json:"models"`
	Predictions []T             `json:"predictions"`
	Total       *float64        `json:"total_us,omitempty"`
	Warnings    []string        `json:"warnings"`
}

func newDocument[T any](p *Predictor, models []curve.Summary, predictions []T) document[T] {
	p.Warnings = append(append([]string{}, p.Curves.Warnings...), p.Warnings...)
	return document[T]{Kind: results.NewKind("predict"), Method: p.Method, Models: models, Predictions: predictions, Warnings: p.Warnings}
}

func (d document[T]) heading() (text string) {
	for _, model := range d.Models {
		text += fmt.Sprintf("model: %s\n", model)
		if d.Method == AlphaBeta {
			text += fmt.Sprintf("       alpha %s us, beta %s us/GB\n", results.Rounded(model.Alpha), results.Rounded(model.Beta))
		}
	}
	return text + "\n"
}

type prediction struct {
	Bytes        int64   `json:"bytes"`
	Time         float64 `json:"time_us"`
	Extrapolated bool    `json:"extrapolated"`
}

func (p prediction) mark() string {
	if p.Extrapolated {
		return "extrapolated"
	}
	return ""
}

func (p prediction) cells() []string {
	return []string{strconv.FormatInt(p.Bytes, 10), results.Cell(&p.Time), strconv.FormatBool(p.Extrapolated)}
}

// source is a curve, with the summary that is too slow to make for every row.
type source struct {
	*curve.Curve
	summary curve.Summary
}

func (p *Predictor) pick(required, preferred curve.Key) (source, error) {
	c, notes, err := p.Curves.Pick(required, preferred)
	if err != nil {
		return source{}, err
	}
	from := source{c, c.Summary()}
	if p.warn(notes...); p.Method == AlphaBeta && !from.summary.HasLatency() {
		p.warn("warning: the model has no size from 4 to 64 bytes, so alpha is the time of its smallest")
	}
	return from, nil
}

func (p *Predictor) warn(warnings ...string) {
	const most = 20
	for _, warning := range warnings {
		if warning != "" && len(p.Warnings) < most && !slices.Contains(p.Warnings, warning) {
			p.Warnings = append(p.Warnings, warning)
		}
	}
}

func (p *Predictor) predict(from source, bytes int64) prediction {
	if p.Method == AlphaBeta {
		return prediction{bytes, from.Alpha + from.Beta*float64(bytes)/1e9, from.Extrapolates(bytes)}
	}
	p.warn(from.summary.BelowSmallest(bytes))
	return prediction{bytes, from.Predict(bytes), from.Extrapolates(bytes)}
}

// Sizes predicts one call of each size.
func (p *Predictor) Sizes(sizes []int64) (results.Answer, error) {
	from, err := p.pick(p.Choice, curve.Key{})
	if err != nil {
		return results.Answer{}, err
	}
	predictions := make([]prediction, len(sizes))
	table := [][]string{{"bytes", "time (us)", ""}}
	records := [][]string{{"bytes", "time_us", "extrapolated"}}
	for i, bytes := range sizes {
		each := p.predict(from, bytes)
		predictions[i], records = each, append(records, each.cells())
		table = append(table, []string{strconv.FormatInt(bytes, 10), results.Rounded(each.Time), each.mark()})
	}
	doc := newDocument(p, []curve.Summary{from.summary}, predictions)
	return results.Answer{Table: doc.heading() + results.Aligned(table), CSV: records, JSON: doc}, nil
}
