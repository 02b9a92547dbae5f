package nccllog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const sharedData = "../../../../shared/data"

func TestRealLogsOnSharedData(t *testing.T) {
	sources, err := os.ReadFile(filepath.Join(sharedData, "SOURCES.tsv"))
	if err != nil {
		t.Skipf("the shared data is absent: %v", err)
	}
	counts := map[string]string{}
	for line := range strings.Lines(string(sources)) {
		cells := strings.Split(strings.TrimSpace(line), "\t")
		counts[filepath.Join(sharedData, cells[0])] = cells[len(cells)-1]
	}
	// The rows of the logs that are short enough to count by eye.
	rows := map[string]string{
		"2.23_fsdp_srun_label.log": "allgather,2359808,float32,4,Ring,Simple,37756928,2860.208008,2 " +
			"broadcast,1,int64,4,?,?,8,?,1 broadcast,3145,uint8,4,?,?,3145,?,1",
		"2018_torn_lines.log":             "broadcast,53,int64,8,?,?,424,?,1 broadcast,25503912,float16,8,?,?,51007824,?,1",
		"2024_numeric_tuning_no_name.log": "?,?,?,?,Tree,LL,256,25.229528,2 ?,?,?,?,Tree,LL,512,25.259054,2",
		"2025_torchtitan_tp.log": "allgather,2097152,float32,2,?,?,16777216,?,2 reducescatter,2097152,float32,2,?,?,16777216,?,1 " +
			"allreduce,1,float32,2,?,?,4,?,2",
	}
	paths, _ := filepath.Glob(filepath.Join(sharedData, "nccl-logs", "*"))
	if len(paths) == 0 {
		t.Fatal("there are no logs")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			log, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			tally := NewTally()
			got := tally.convert(strings.NewReader(string(log)))
			if found := tally.lineCounts(); found != counts[path] {
				t.Errorf("got %s, want %s", found, counts[path])
			}
			if want, ok := rows[filepath.Base(path)]; ok && got.rows() != want {
				t.Errorf("got %s, want %s", got.rows(), want)
			}
			file, err := got.pattern()
			if err != nil {
				t.Fatalf("%+v: %v", got, err)
			}
			if len(tally.rows) > 0 && len(file.Rows) != len(tally.rows) {
				t.Errorf("%d distinct calls became %s", len(tally.rows), got.CSV)
			}
		})
	}
}

// lineCounts describes what was read as SOURCES.tsv does.
func (t *Tally) lineCounts() string {
	var calls, pointToPoint int64
	for _, m := range t.members {
		for r, n := range m.calls {
			if calls += n; r.operation.pointToPoint() {
				pointToPoint += n
			}
		}
	}
	return fmt.Sprintf("call_lines=%d (p2p %d) distinct_tuples=%d tuning_lines=%d", calls, pointToPoint, len(t.rows), t.records-calls)
}
