package writer

import (
	"bytes"
	"io"
	"os"
	"testing"

	"gocomm/internal/results"
)

func TestTheFirstRowsAreSavedAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	r, err := NewRecorder(io.Discard, io.Discard, results.Table, []string{"run.json"})
	must(t, err, r.Record(results.Document{}, nil, 0))
	for rows := 1; rows <= 10; rows++ {
		must(t, recordRow(r, rows))
		if saved, _ := os.ReadFile("run.json"); bytes.Count(saved, []byte("allreduce")) != rows {
			t.Fatalf("after %d rows: %s", rows, saved)
		}
	}
}
