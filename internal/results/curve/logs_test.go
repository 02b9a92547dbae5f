package curve

import (
	"strings"
	"testing"
)

func TestOSUsAllgatherNeedsItsRanks(t *testing.T) {
	const log = "# OSU MPI Allgather Latency Test v7.0\n# Size  Avg Latency(us)\n1000  2.00\n"
	if _, err := Read(strings.NewReader(log), Key{}); err == nil || !strings.Contains(err.Error(), "--group-size") {
		t.Errorf("got %v", err)
	}
	set, err := Read(strings.NewReader(log), Key{GroupSize: "4"})
	if err != nil || set.series[0].points[0].Bytes != 4000 {
		t.Errorf("%v, %+v", err, set)
	}
}
