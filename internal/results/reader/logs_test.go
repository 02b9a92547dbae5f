package reader

import (
	"strings"
	"testing"
)

func TestAStrayLineAboveALogIsNoHeader(t *testing.T) {
	const log = "#  size  count  type  redop  root  time  algbw  busbw  #wrong\n4000000  1000000  float  sum  -1  40.00  100.00  175.00  0\n"
	for _, stray := range []string{"job settings: size, bytes, iters", "bytes,time_us", "host_a,host_b", `{"job": 7}`} {
		all, err := ReadAny(strings.NewReader(stray + "\n" + log))
		if err != nil || len(all) != 1 || len(all[0].Results) != 1 || all[0].Results[0].Time != 40 {
			t.Errorf("%s: %v, %+v", stray, err, all)
		}
	}
	all, err := ReadAny(strings.NewReader("# OSU results, by hand\nbytes,time_us\n8,2\n"))
	if err != nil || all[0].Results[0].Time != 2 {
		t.Errorf("a CSV with a title: %v, %+v", err, all)
	}
}
