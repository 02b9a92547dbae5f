package plan

import (
	"io"
	"strings"
	"testing"

	"gocomm/internal/results"
	"gocomm/internal/results/writer"
)

func TestAMeasuredStepTimeAppearsInEveryFormat(t *testing.T) {
	fromText := func(text string, read func(io.Reader) error) error { return read(strings.NewReader(text)) }
	problem, err := Load(Source{
		Graph: `{"nodes": [{"name": "op", "kind": "compute", "time_us": 30}, {"name": "w", "kind": "allgather", "bytes": 8}]}`,
		Model: "bytes,time_us\n8,10\n", Scale: 1,
	}, fromText)
	if err != nil {
		t.Fatal(err)
	}
	report := problem.Solve(Budget{1000, 90, 1000, 1000}, Gocomm)
	if table := written(t, results.Table, report); strings.Contains(table, "measured") {
		t.Errorf("nothing was measured:\n%s", table)
	}
	report.Chosen.Measured, report.Ran = results.Some(31.25), &Run{"mpi", "mpi", 2, 1, 5}
	for format, want := range map[results.Format]string{
		results.Table: "gocomm      30.00          31.25          0.00",
		results.CSV:   "none,false,40,,10,0,0,1,true,30\ndeepcompile,false,30,,0,8,8,1,true,30\ngocomm,true,30,31.25,0,8,8,1,true,30\n",
		results.JSON:  `"kind":"plan","strategy":"gocomm","step_us":30,"measured_step_us":31.25`,
	} {
		if text := written(t, format, report); !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func written(t *testing.T, format results.Format, report *Report) string {
	t.Helper()
	var text strings.Builder
	if err := writer.Write(&text, format, report); err != nil {
		t.Fatal(err)
	}
	return text.String()
}
