package reader

import (
	"bytes"
	"slices"
	"testing"

	"gocomm/internal/results"
)

func TestCSVKeepsHowARunEnded(t *testing.T) {
	rows := []results.Row{{Routine: "allreduce", Bytes: 8, Time: 1}}
	for name, doc := range map[string]results.Document{
		"complete":              {Complete: true},
		"missed a threshold":    {Complete: true, Error: "too slow"},
		"crashed":               {},
		"failed, with a footer": {Complete: true, Error: "unhandled error", Source: &results.Source{}},
		"wrong by the footer":   {Complete: true, Source: &results.Source{OutOfBounds: results.Some(int64(2))}},
		"wrong in a retry":      {Error: "wrong data in allreduce"},
	} {
		doc.Results = rows
		saved, _ := results.Render(results.CSV, &doc)
		tail, _ := results.CSV.Tail(&doc)
		printed := slices.Concat(results.CSV.Head(&doc), results.CSV.Row(&doc, rows[0]), tail)
		if bytes.Contains(saved, []byte("#")) {
			t.Errorf("%s: a saved CSV needs no comment:\n%s", name, saved)
		}
		for _, text := range [][]byte{saved, printed} {
			got, err := readCSV(bytes.NewReader(text))
			if err != nil || got[0].Incomplete() != doc.Incomplete() || got[0].HasWrongData() != doc.HasWrongData() {
				t.Errorf("%s: %v, %+v from\n%s", name, err, got, text)
			}
		}
	}
}

func TestAReplayThatSkippedRowsSaysSo(t *testing.T) {
	doc := results.Document{Complete: true, Pattern: results.NewPattern("calls.csv", nil), Skipped: []results.Skipped{{Points: 1}}}
	doc.Results = []results.Row{{Bytes: 8, Time: 2, Pattern: &results.PatternRow{Calls: results.Some(int64(3)), Total: results.Some(6.0)}}}
	doc.Pattern.AddUp(doc.Results, 2)
	if table, _ := results.Render(results.Table, &doc); !bytes.Contains(table, []byte("time: at least 6.00 us")) {
		t.Errorf("%s", table)
	}
	text, _ := results.Render(results.CSV, &doc)
	if got, err := readCSV(bytes.NewReader(text)); err != nil || got[0].Results[0].Marks() != "rows-skipped" {
		t.Errorf("%v, %+v from\n%s", err, got, text)
	}
}
