package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneProfileServesEveryGroupShape(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "model.json")
	doc, _ := onHost(4, "profile --group-shapes all -b 1K -e 1K --output "+saved).across(2).measure(t)
	verified(t, doc, 3*5)
	var shapes []string
	for i, row := range curveOf(doc, "alltoall") {
		shapes = append(shapes, fmt.Sprint(row.GroupSize, ":", row.GroupNodes, " ", len(row.Groups), " ", doc.Models[5*i].GroupNodes))
	}
	if got := strings.Join(shapes, ", "); got != "2:1 2 1, 2:2 2 2, 4:2 0 2" {
		t.Errorf("got %s", got)
	}
	job := tempFile(t, "routine,TOTALBYTES,nranks,nnodes\nallreduce,1024,2,2\nalltoall,1024,8,4\n")
	o := withoutMPI(t, "predict --model", saved, "--patternfile", job).succeeds()
	if strings.Count(o.stdout, "estimated from") != 1 || !strings.Contains(o.stdout, "estimated from 4 ranks on 2 nodes") {
		o.fatalf("want an estimate for the second row only")
	}
	onHost(0, "profile --group-shapes 2:2").run(t).fails(2, "2 ranks on 2 nodes does not fit")
	onHost(0, "profile --group-shapes 1:8").run(t).fails(2, "write RANKS:NODES")
}
