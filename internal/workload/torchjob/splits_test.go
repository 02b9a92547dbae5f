package torchjob

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPatternHasTheSplitsOfOneRanksGroups(t *testing.T) {
	splits := [][2][2]int{{{1, 4}, {1, 2}}, {{2, 2}, {4, 2}}, {{9, 1}, {9, 1}}, {{1, 9}, {1, 9}}} // sent and received, by rank
	files := map[string]string{}
	for rank, s := range splits {
		in, out, first := s[0], s[1], rank/2*2
		more := fmt.Sprintf(`, "Process Group Ranks": "[%d, %d]", "In split size": "[%d, %d]", "Out split size": "[%d, %d]"`,
			first, first+1, in[0], in[1], out[0], out[1])
		uneven := strings.Replace(call("all_to_allv", "Half", in[0]+in[1], out[0]+out[1], more), `Name": "0"`, fmt.Sprintf(`Name": "%d"`, first+1), 1)
		files[fmt.Sprint(rank)] = trace(rank, 4, 0, uneven, uneven)
	}
	job, err := readFolder(t, files)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	const want = "routine,num_samples,datatype,nranks,TOTALBYTES,calls,nnodes,splits\nalltoallv,?,float16,2,12,2,2,2 8|4 4\n"
	if p := job.Pattern(); p.WriteCSV(&got) != nil || got.String() != want || !strings.Contains(fmt.Sprint(p.Warnings()), "rank 0's groups") {
		t.Errorf("got %s%q", &got, p.Warnings())
	}
}
