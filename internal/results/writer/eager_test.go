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
	must(t, err, r.Begin(results.Document{}))
	for rows := 1; rows <= 10; rows++ {
		must(t, r.Add(results.Row{Routine: "allreduce"}, 0))
		if saved, _ := os.ReadFile("run.json"); bytes.Count(saved, []byte("allreduce")) != rows {
			t.Fatalf("after %d rows: %s", rows, saved)
		}
	}
}
