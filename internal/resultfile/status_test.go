package resultfile

import (
	"bytes"
	"slices"
	"testing"

	"gocomm/internal/result"
)

func TestCSVKeepsHowARunEnded(t *testing.T) {
	rows := []result.Row{{Routine: "allreduce", Bytes: 8, Time: 1}}
	for name, doc := range map[string]result.Document{
		"complete":              {Complete: true},
		"missed a threshold":    {Complete: true, Error: "too slow"},
		"crashed":               {},
		"failed, with a footer": {Complete: true, Error: "unhandled error", Source: &result.Source{}},
		"wrong by the footer":   {Complete: true, Source: &result.Source{OutOfBounds: result.Some(int64(2))}},
		"wrong in a retry":      {Error: "wrong data in allreduce"},
	} {
		doc.Results = rows
		saved, _ := result.Render(result.CSV, &doc)
		tail, _ := result.CSV.Tail(&doc)
		printed := slices.Concat(result.CSV.Head(&doc), result.CSV.Row(&doc, rows[0]), tail)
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
	doc := result.Document{Complete: true, Pattern: result.NewPattern("calls.csv", nil), Skipped: []result.Skipped{{Points: 1}}}
	doc.Results = []result.Row{{Bytes: 8, Time: 2, Pattern: &result.PatternRow{Calls: result.Some(int64(3)), Total: result.Some(6.0)}}}
	doc.Pattern.AddUp(doc.Results, 2)
	if table, _ := result.Render(result.Table, &doc); !bytes.Contains(table, []byte("time: at least 6.00 us")) {
		t.Errorf("%s", table)
	}
	text, _ := result.Render(result.CSV, &doc)
	if got, err := readCSV(bytes.NewReader(text)); err != nil || got[0].Results[0].Marks() != "rows-skipped" {
		t.Errorf("%v, %+v from\n%s", err, got, text)
	}
}
