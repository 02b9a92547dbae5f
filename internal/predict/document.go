package predict

import (
	"fmt"
	"io"
	"slices"

	"gocomm/internal/coll/groups"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
)

// Document is the output of gocomm predict.
type Document struct {
	results.Kind
	Method      string          `json:"method"`
	Models      []curve.Summary `json:"models"`
	Predictions []Prediction    `json:"predictions"`
	// Total is set for a pattern file.
	Total    *float64 `json:"total_us,omitempty"`
	Warnings []string `json:"warnings"`
}

// Prediction is the time of one call.
type Prediction struct {
	Bytes        int64   `json:"bytes"`
	Time         float64 `json:"time_us"`
	Extrapolated bool    `json:"extrapolated"`
	// Estimated means that the time is scaled from the curve of another group.
	Estimated     bool         `json:"estimated"`
	EstimatedFrom groups.Shape `json:"estimated_from,omitzero"`
	*patternRow
}

// patternRow is what a prediction for a row of a pattern file also has.
type patternRow struct {
	Line    int     `json:"line"`
	Routine string  `json:"routine"`
	Calls   int64   `json:"calls"`
	Total   float64 `json:"total_us"`
}

func (p Prediction) marks() string {
	var extrapolated, estimated string
	if p.Extrapolated {
		extrapolated = "extrapolated"
	}
	if p.Estimated {
		estimated = "estimated from " + p.EstimatedFrom.String()
	}
	return words.Join([]string{extrapolated, estimated})
}

// WriteTable writes the models, the predictions and any total.
func (d Document) WriteTable(w io.Writer) error {
	var heading, footer string
	for _, model := range d.Models {
		heading += fmt.Sprintf("model: %s\n", model)
		if d.Method == AlphaBeta {
			heading += fmt.Sprintf("       alpha %s us, beta %s us/GB\n", results.Rounded(model.Alpha), results.Rounded(model.Beta))
		}
	}
	table := [][]string{{"bytes", "time (us)"}}
	if d.Total != nil {
		table[0] = []string{"line", "routine", "bytes", "calls", "time (us)", "total (us)"}
		footer = fmt.Sprintf("\ntotal of %s, with no overlap: %s\n", words.Count(len(d.Predictions), "row"), results.Duration(*d.Total))
	}
	var marksWidth int
	for _, p := range d.Predictions {
		marksWidth = max(marksWidth, len(p.marks()))
	}
	for _, p := range d.Predictions {
		row := []string{fmt.Sprint(p.Bytes), results.Rounded(p.Time)}
		if d.Total != nil {
			row = []string{fmt.Sprint(p.Line), p.Routine, fmt.Sprint(p.Bytes), fmt.Sprint(p.Calls), results.Rounded(p.Time), results.Rounded(p.Total)}
		}
		if marks := p.marks(); marks != "" {
			row = append(row, fmt.Sprintf("%-*s", marksWidth, marks))
		}
		table = append(table, row)
	}
	if d.Total != nil && slices.ContainsFunc(d.Predictions, func(p Prediction) bool { return p.Estimated }) {
		footer += "The total is an estimate, since some rows are.\n"
	}
	_, err := io.WriteString(w, heading+"\n"+results.Aligned(table)+footer)
	return err
}

// WriteCSV writes the predictions.
func (d Document) WriteCSV(w io.Writer) error {
	records := [][]string{{"bytes", "time_us", "extrapolated"}}
	if d.Total != nil {
		records[0] = append(records[0], "line", "routine", "calls", "total_us")
	}
	records[0] = append(records[0], "estimated")
	for _, p := range d.Predictions {
		record := []string{fmt.Sprint(p.Bytes), results.Cell(&p.Time), fmt.Sprint(p.Extrapolated)}
		if d.Total != nil {
			record = append(record, fmt.Sprint(p.Line), p.Routine, fmt.Sprint(p.Calls), results.Cell(&p.Total))
		}
		records = append(records, append(record, fmt.Sprint(p.Estimated)))
	}
	return results.WriteCSV(w, records)
}
