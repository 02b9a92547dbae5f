package predict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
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
	if uneven := row; row.Splits != nil { // a replay of the job has a curve of its own for such rows
		uneven.Routine = routine.AllToAllV
		if from, err := p.sourceFor(uneven); err == nil {
			return p.predict(from, row.Bytes), nil
		}
	}
	from, err := p.sourceFor(row)
	if err != nil {
		return Prediction{}, err
	}
	ranks := cmp.Or(from.group.Ranks, from.Key.Ranks())
	switch split := row.HasCount && row.Routine.Blocks(2) > 1; {
	case split && ranks == 0:
		return Prediction{}, errors.New("its count is one rank's share, and neither file says how many ranks there are; add an nranks column")
	case split && row.Count*row.Type.Size() > sheet.MaxNumber/int64(ranks):
		return Prediction{}, fmt.Errorf("its count comes to more than 1024T over %d ranks", ranks)
	}
	return p.predict(from, bytesOf(row, ranks)), nil
}

func bytesOf(row pattern.Row, ranks int) int64 {
	if row.HasCount {
		return row.Count * row.Type.Size() * row.Routine.Blocks(ranks)
	}
	return row.Bytes
}

// rowKind is what chooses a row's curve.
type rowKind struct {
	routine routine.Routine
	dtype   dtype.Type
	op      dtype.Op
	group   groups.Shape
}

// answer is a source, or why there is none.
type answer struct {
	source
	err error
}

func (p *Predictor) sourceFor(row pattern.Row) (source, error) {
	kind := rowKind{row.Routine, row.Type, row.Op, groups.Shape{Ranks: row.Ranks, Nodes: row.Nodes}}
	if known, found := p.sources[kind]; found {
		return known.source, known.err
	}
	required := p.Choice
	required[curve.Routine], required[curve.DType], required[curve.Op] = row.Routine.String(), "", ""
	from, err := p.find(kind.group, required, curve.Key{curve.DType: row.Type.String(), curve.Op: row.Op.String()})
	if p.sources == nil {
		p.sources = map[rowKind]answer{}
	}
	p.sources[kind] = answer{from, err}
	if err == nil && from.Key[curve.Routine] == "" && p.servesOtherRoutine(row.Routine) {
		p.warn("warning: the model names no routine, so one curve stands for all of the job's routines")
	}
	if err == nil && row.Nodes == 0 && from.group.Nodes == 1 && p.measuredAcrossNodes(required) {
		p.warn(fmt.Sprintf("warning: calls on %s whose nodes are not given are taken to stay within one node. If they cross the network, their times are too short",
			words.Count(from.group.Ranks, "rank")))
	}
	if err == nil && !slices.Contains(p.used, from.Key) {
		p.used, p.models = append(p.used, from.Key), append(p.models, from.summary)
	}
	return from, err
}

func (p *Predictor) servesOtherRoutine(r routine.Routine) bool {
	for kind := range p.sources {
		if kind.routine != r {
			return true
		}
	}
	return false
}

func (p *Predictor) measuredAcrossNodes(required curve.Key) bool {
	measured, err := p.Curves.Groups(required)
	return err == nil && slices.ContainsFunc(measured, func(m groups.Shape) bool { return m.Nodes > 1 })
}
