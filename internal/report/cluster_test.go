package report

import (
	"strings"
	"testing"

	"gocomm/internal/results/reader"
)

func TestASizeIsGivenOnlyWhereTheFileHasNone(t *testing.T) {
	read := func() Report {
		all, err := reader.ReadAny(strings.NewReader("# OSU MPI Allgather Latency Test v7.0\n# Size  Avg Latency(us)\n1000  2.00\n"))
		if err != nil {
			t.Fatal(err)
		}
		return all
	}
	r := read()
	notes, err := r.setSize(4, 2)
	r.addIdeals(100, 10)
	if row := r[0].Results[0]; err != nil || len(notes) != 0 || row.Bytes != 4000 || row.GroupNodes != 2 || row.Ideal == nil {
		t.Errorf("%v, %q, %+v", err, notes, row)
	}
	if notes, _ = r.setSize(0, 4); len(notes) != 1 || r[0].Nodes != 2 {
		t.Errorf("with nodes of its own: %q", notes)
	}
	if notes, _ = read().setSize(0, 0); len(notes) != 1 || !strings.Contains(notes[0], "give --ranks") {
		t.Errorf("with no ranks: %q", notes)
	}
	if _, err = read().setSize(4, 8); err == nil {
		t.Error("8 nodes for 4 ranks were taken")
	}
}
