package predict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
	"gocomm/internal/workload/pattern"
)

// jobRow is the prediction for a row of a pattern file.
type jobRow struct {
	prediction
	Line    int     `json:"line"`
	Routine string  `json:"routine"`
	Calls   int64   `json:"calls"`
	Total   float64 `json:"total_us"`
}

// job finds the curve for each kind of row once.
type job struct {
	*Predictor
	sources map[curve.Key]source
	used    []curve.Key
	models  []curve.Summary
}

// Job predicts every call of a pattern file, and their sum. The rows choose the routine, the type
// and the reduction, so Choice's are not used.
func (p *Predictor) Job(file *pattern.File) (results.Answer, error) {
	j := job{Predictor: p, sources: map[curve.Key]source{}, models: []curve.Summary{}}
	rows := make([]jobRow, len(file.Rows))
	var total float64
	for i, row := range file.Rows {
		each, err := j.predictRow(row)
		if err != nil {
			return results.Answer{}, fmt.Errorf("line %d of the pattern file: %w", row.Line, err)
		}
		calls := *cmp.Or(row.Calls, results.Some[int64](1))
		rows[i] = jobRow{each, row.Line, row.Routine.String(), calls, each.Time * float64(calls)}
		total += rows[i].Total
		if row.Routine != file.Rows[0].Routine && slices.ContainsFunc(j.used, func(k curve.Key) bool { return k[curve.Routine] == "" }) {
			p.warn("warning: the model names no routine, so one curve stands for all of the job's")
		}
	}
	doc := newDocument(p, j.models, rows)
	doc.Total = &total
	return jobAnswer(doc), nil
}

func (j *job) predictRow(row pattern.Row) (prediction, error) {
	if row.Assumed {
		j.warn("warning: some rows do not state their routine or type; --routine and -d stand in")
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
		curve.GroupSize: curve.Number(row.Ranks), curve.GroupNodes: curve.Number(row.Nodes),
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
	if j.sources[preferred] = from; !slices.Contains(j.used, from.Key) {
		j.used, j.models = append(j.used, from.Key), append(j.models, from.summary)
	}
	return from, nil
}

func jobAnswer(doc document[jobRow]) results.Answer {
	table := [][]string{{"line", "routine", "bytes", "calls", "time (us)", "total (us)", ""}}
	records := [][]string{{"bytes", "time_us", "extrapolated", "line", "routine", "calls", "total_us"}}
	for _, row := range doc.Predictions {
		line, calls := strconv.Itoa(row.Line), strconv.FormatInt(row.Calls, 10)
		records = append(records, append(row.cells(), line, row.Routine, calls, results.Cell(&row.Total)))
		table = append(table, []string{
			line, row.Routine, strconv.FormatInt(row.Bytes, 10), calls, results.Rounded(row.Time), results.Rounded(row.Total), row.mark(),
		})
	}
	footer := fmt.Sprintf("\ntotal of %s, with no overlap: %s\n", words.Count(len(doc.Predictions), "row"), results.Duration(*doc.Total))
	return results.Answer{Table: doc.heading() + results.Aligned(table) + footer, CSV: records, JSON: doc}
}
