package predict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/pattern"
)

// Job predicts every call of a pattern file, and their sum. The rows choose the routine, the type
// and the reduction, so Choice's are not used.
func (p *Predictor) Job(file *pattern.File) (Document, error) {
	rows := make([]Prediction, len(file.Rows))
	var total float64
	for i, row := range file.Rows {
		each, err := p.Row(row)
		if err != nil {
			return Document{}, fmt.Errorf("line %d of the pattern file: %w", row.Line, err)
		}
		calls := *cmp.Or(row.Calls, results.Some[int64](1))
		each.patternRow = &patternRow{row.Line, row.Routine.String(), calls, each.Time * float64(calls)}
		rows[i] = each
		total += each.Total
		if row.Routine != file.Rows[0].Routine && slices.ContainsFunc(p.used, func(k curve.Key) bool { return k[curve.Routine] == "" }) {
			p.warn("warning: the model names no routine, so one curve stands for all of the job's routines")
		}
	}
	doc := p.document(append([]curve.Summary{}, p.models...), rows)
	doc.Total = &total
	return doc, nil
}

// Row predicts one call of a row, from the curve for its routine and its group.
func (p *Predictor) Row(row pattern.Row) (Prediction, error) {
	if row.Assumed {
		p.warn("warning: some rows do not state their routine or type; those of --routine and -d are used")
	}
	if row.Calls == nil {
		p.warn("note: a row with no number of calls counts once")
	}
	if row.Ranks == 1 {
		return Prediction{Bytes: bytesOf(row, 1)}, nil
	}
	from, err := p.sourceFor(row)
	if err != nil {
		return Prediction{}, err
	}
	ranks := cmp.Or(row.Ranks, from.Key.Ranks())
	switch split := row.HasCount && row.Routine.Blocks(2) > 1; {
	case split && ranks == 0:
		return Prediction{}, errors.New("its count is one rank's share, and neither file says how many ranks there are; add an nranks column")
	case split && row.Count*row.Type.Size() > sheet.MaxNumber/int64(ranks):
		return Prediction{}, fmt.Errorf("its count comes to more than 1024T over %d ranks", ranks)
	}
	each := p.predict(from, bytesOf(row, ranks))
	each.Estimated = from.otherGroup
	return each, nil
}

func bytesOf(row pattern.Row, ranks int) int64 {
	if row.HasCount {
		return row.Count * row.Type.Size() * row.Routine.Blocks(ranks)
	}
	return row.Bytes
}

func (p *Predictor) sourceFor(row pattern.Row) (source, error) {
	preferred := curve.Key{
		curve.Routine: row.Routine.String(), curve.DType: row.Type.String(), curve.Op: row.Op.String(),
		curve.GroupSize: results.Stated(row.Ranks), curve.GroupNodes: results.Stated(row.Nodes),
	}
	if from, found := p.sources[preferred]; found {
		return from, nil
	}
	required := p.Choice
	required[curve.Routine], required[curve.DType], required[curve.Op] = row.Routine.String(), "", ""
	from, err := p.pick(required, preferred)
	if err != nil {
		return from, err
	}
	for t, noun := range []string{curve.GroupSize: "rank", curve.GroupNodes: "node"} {
		if noun != "" && preferred[t] != "" && from.Key[t] != "" && preferred[t] != from.Key[t] {
			from.otherGroup = true
			p.warn(fmt.Sprintf("warning: %s with a %s count of %s is predicted from a curve measured with %s", row.Routine, noun, preferred[t], from.Key[t]))
		}
	}
	if p.sources == nil {
		p.sources = map[curve.Key]source{}
	}
	p.sources[preferred] = from
	if !slices.Contains(p.used, from.Key) {
		p.used, p.models = append(p.used, from.Key), append(p.models, from.summary)
	}
	return from, nil
}
