package pattern

import (
	"fmt"
	"strings"
	"testing"

	"gocomm/internal/coll/dtype"
)

func TestSplitsSizeTheirRow(t *testing.T) {
	const header = "routine,nranks,TOTALBYTES,splits\n"
	defaults := Defaults{Type: dtype.Float32}
	file, err := Read(strings.NewReader(header+"AllToAllV,,,"+FormatSplits([][]int64{{0, 30}, {8, 16}})+"\nalltoall,2,64,\n"), defaults)
	if err != nil {
		t.Fatal(err)
	}
	if r := file.Rows[0]; fmt.Sprint(r.Routine, r.Ranks, r.Bytes, r.Splits, file.Rows[1].Splits) != "alltoall 2 48 [[0 30] [8 16]] []" {
		t.Errorf("%+v", file.Rows)
	}
	for row, want := range map[string]string{
		"alltoallv,2,64,": "needs its splits", "allreduce,2,64,0 8|8 0": "only an alltoallv", "alltoallv,4,64,0 8|8 0": "for 2 ranks",
		"alltoallv,2,64,0 8|8": "rank 1 has 1 split", "alltoallv,2,64,0 8|-8 0": `"-8" is not`,
	} {
		if _, err := Read(strings.NewReader(header+row), defaults); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", row, err, want)
		}
	}
}
