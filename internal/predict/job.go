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

// job finds the curve for each kind of row once.
type job struct {
	*Predictor
	sources map[curve.Key]source
	used    []curve.Key
	models  []curve.Summary
}

// Job predicts every call of a pattern file, and their sum. The rows choose the routine, the type
// and the reduction, so Choice's are not used.
func (p *Predictor) Job(file *pattern.File) (Document, error) {
	j := job{Predictor: p, sources: map[curve.Key]source{}, models: []curve.Summary{}}
	rows := make([]prediction, len(file.Rows))
	var total float64
	for i, row := range file.Rows {
		each, err := j.predictRow(row)
		if err != nil {
			return Document{}, fmt.Errorf("line %d of the pattern file: %w", row.Line, err)
		}
		calls := *cmp.Or(row.Calls, results.Some[int64](1))
		each.patternRow = &patternRow{row.Line, row.Routine.String(), calls, each.Time * float64(calls)}
		rows[i] = each
		total += each.Total
		if row.Routine != file.Rows[0].Routine && slices.ContainsFunc(j.used, func(k curve.Key) bool { return k[curve.Routine] == "" }) {
			p.warn("warning: the model names no routine, so one curve stands for all of the job's routines")
		}
	}
	doc := p.document(j.models, rows)
	doc.Total = &total
	return doc, nil
}

func (j *job) predictRow(row pattern.Row) (prediction, error) {
	if row.Assumed {
		j.warn("warning: some rows do not state their routine or type; those of --routine and -d are used")
	}
	if row.Calls == nil {
		j.warn("note: a row with no number of calls counts once")
	}
	if row.Ranks == 1 {
		return prediction{Bytes: bytesOf(row, 1)}, nil
	}
	from, err := j.sourceFor(row)
	if err != nil {
		return prediction{}, err
	}
	ranks := cmp.Or(row.Ranks, from.Key.Ranks())
	switch split := row.HasCount && row.Routine.Blocks(2) > 1; {
	case split && ranks == 0:
		return prediction{}, errors.New("its count is one rank's share, and neither file says how many ranks there are; add an nranks column")
	case split && row.Count*row.Type.Size() > sheet.MaxNumber/int64(ranks):
		return prediction{}, fmt.Errorf("its count comes to more than 1024T over %d ranks", ranks)
	}
	return j.predict(from, bytesOf(row, ranks)), nil
}

func bytesOf(row pattern.Row, ranks int) int64 {
	if row.HasCount {
		return row.Count * row.Type.Size() * row.Routine.Blocks(ranks)
	}
	return row.Bytes
}

func (j *job) sourceFor(row pattern.Row) (source, error) {
	preferred := curve.Key{
		curve.Routine: row.Routine.String(), curve.DType: row.Type.String(), curve.Op: row.Op.String(),
		curve.GroupSize: results.Stated(row.Ranks), curve.GroupNodes: results.Stated(row.Nodes),
	}
	if from, found := j.sources[preferred]; found {
		return from, nil
	}
	required := j.Choice
	required[curve.Routine], required[curve.DType], required[curve.Op] = row.Routine.String(), "", ""
	from, err := j.pick(required, preferred)
	if err != nil {
		return from, err
	}
	for t, noun := range []string{curve.GroupSize: "rank", curve.GroupNodes: "node"} {
		if noun != "" && preferred[t] != "" && from.Key[t] != "" && preferred[t] != from.Key[t] {
			j.warn(fmt.Sprintf("warning: %s with a %s count of %s is predicted from a curve measured with %s", row.Routine, noun, preferred[t], from.Key[t]))
		}
	}
	j.sources[preferred] = from
	if !slices.Contains(j.used, from.Key) {
		j.used, j.models = append(j.used, from.Key), append(j.models, from.summary)
	}
	return from, nil
}
