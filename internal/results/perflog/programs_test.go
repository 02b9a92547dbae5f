package perflog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

// brief gives each run's end, and each row's call, bytes, time and wrong elements.
func brief(docs []results.Document) string {
	var parts []string
	for _, doc := range docs {
		for _, row := range doc.Results {
			wrong := "-"
			if row.Wrong != nil {
				wrong = fmt.Sprint(*row.Wrong)
			}
			traits := slices.DeleteFunc(row.Call().Traits(), func(trait string) bool { return trait == "" })
			parts = append(parts, fmt.Sprintf("%s %d %g %s", strings.Join(traits, ","), row.Bytes, row.Time, wrong))
		}
		parts = append(parts, strings.TrimSpace(fmt.Sprintln(doc.Complete, doc.Error)))
	}
	return strings.Join(parts, "; ")
}

func TestOtherProgramsTables(t *testing.T) {
	const (
		osu     = "# OSU MPI-CUDA Allreduce Latency Test v7.4\n"
		imb     = "#    Intel(R) MPI Benchmarks 2021.7, MPI-1 part\n"
		imbHead = "# #processes = 4 \n#-----\n       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]"
		imbEnd  = "\n# All processes entering MPI_Finalize\n"
		mscclpp = "#       in-place     out-of-place\n#  size  count  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"
	)
	for text, want := range map[string]string{
		osu + "# Size       Avg Latency(us)\n4    11.20\nUCX WARN retry 4 12.50\n8   12.00\n":                                                                          "allreduce,out of place 4 11.2 -; allreduce,out of place 8 12 -; true",
		osu + "# Size   Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations  Validation\n4  2.00  1.00  3.00  100  Pass\n8  2.50  1.00  3.00  100  Fail\n": "allreduce,out of place 4 2 0; allreduce,out of place 8 2.5 1; false wrong data: validation failed",
		osu + "# Datatype: MPI_INT.\n# Size  Avg Latency(us)\n4  1.00\n# Datatype: MPI_FLOAT.\n# Size  Avg Latency(us)\n4  2.00\n":                                     "allreduce,int32,out of place 4 1 -; true; allreduce,float32,out of place 4 2 -; true",
		osu + "# Size  Avg Latency(us)\n4  1.00\n8  1":                                                       "allreduce,out of place 4 1 -; false",
		osu + "# Size  Avg Latency(us)\n4  1.00\nsrun: error: n1: task 3: Killed\n":                          "allreduce,out of place 4 1 -; false srun: error: n1: task 3: Killed",
		"# OSU MPI Latency Test v5.6\n# Size          Latency (us)\n0  1.50\n":                               "pingpong,out of place 0 1.5 -; true",
		"# OSU MPI Bandwidth Test v5.6\n# Size      Bandwidth (MB/s)\n1000  500.00\n":                        "bandwidth,out of place 1000 2 -; true",
		"# OSU NCCL-CUDA Broadcast Latency Test\n# Size  Avg Latency(us)  P50 Tail Lat(us)\n4  1.00  9.00\n": "broadcast,out of place 4 1 -; true",

		imb + "# Benchmarking Allgather \n" + imbHead + "\n 8 1000 1.00 3.00 2.00\n# Benchmarking Barrier \n #repetitions  t_avg[usec]\n 1000 1.00" + imbEnd: "allgather,out of place,4 ranks 32 2 -; true",
		imb + "# Benchmarking Bcast\n" + imbHead + "  defects\n 8 1000 1.00 3.00 2.00 0.00\n 16 1000 1.00 3.00 2.00 0.25" + imbEnd:                           "broadcast,out of place,4 ranks 8 2 0; broadcast,out of place,4 ranks 16 2 1; true wrong data",
		imb + "# Benchmarking Reduce_scatter\n" + imbHead + "\n 8 1000 1.00 3.00 2.00\n":                                                                     "reducescatter,out of place,4 ranks 32 2 -; false",
		imb + "# Benchmarking Reduce\n" + imbHead + "\n 8 1000 1.00 3.00 2.00\n 16 out-of-mem.; needed X= 1.0 GB" + imbEnd:                                   "reduce,out of place,4 ranks 8 2 -; false",

		mscclpp + "4000000  1000000  40.00  100.00  175.00  7\n# Out of bounds values : 1 FAILED\n": "allreduce,int32,in place,8 ranks 4000000 40 7; true wrong data: 1 check failed",
		mscclpp + "4000000  250000  40.00  100.00  75.00\n":                                         "allgather,int32,in place,4 ranks 4000000 40 -; false",
		mscclpp + "4000000  250000" + strings.Repeat(" ", 36) + "40.00  100.00  75.00  0\n":         "alltoall,int32,out of place,4 ranks 4000000 40 0; false",
		"#   in-place \n#  size  count  type  redop  root  time  algbw  busbw #wrong  algo  proto  nchannels\n" +
			"4000000  1000000  float  sum  -1  40.00  100.00  175.00  0  RING  LL128  28\n": "allreduce,float32,sum,in place,8 ranks,Ring,LL128 4000000 40 0; false",
	} {
		for _, prefix := range []string{"", "n1: ", " 0: ", "[1,0]<stdout>:", "a.log:", "2025-04-09T11:20:31.1Z "} {
			docs, err := ReadText(strings.NewReader(prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)))
			if got := brief(docs); err != nil || got != strings.ReplaceAll(want, "false srun", "false "+wantedPrefix(prefix)+"srun") {
				t.Errorf("%s\nwith %q: got %s and %v", text, prefix, got, err)
			}
		}
	}
}

// wantedPrefix is what an error keeps of its line's prefix.
func wantedPrefix(prefix string) string {
	return strings.TrimLeft(withoutTags(withoutTimestamps(prefix)), " ")
}

func TestOSUsSizesAreOneRanksUntilTheRanksAreKnown(t *testing.T) {
	doc := mustRead(t, "# OSU MPI All-to-All Personalized Exchange Latency Test v7.0\n# Size  Avg Latency(us)\n1000  2.00\n", 1)[0]
	if row := doc.Results[0]; !doc.Source.PerRank || row.Bytes != 1000 || row.AlgBW != nil {
		t.Errorf("%+v", row)
	}
	SetRanks(&doc, 4)
	if row := doc.Results[0]; doc.Source.PerRank || row.Routine != "alltoall" || row.Bytes != 4000 || *row.BusBW != 1.5 {
		t.Errorf("%+v", row)
	}
}

func TestRecords(t *testing.T) {
	const one = `{"name": "AllReduce", "nodes": 2, "ranks": 2, "gpusPerRank": 4, "size": 4000000, "type": "float", "redop": "sum", "inPlace": 1,
		"time": 40, "algBw": 100, "busBw": 175, "wrong": "0"}`
	const row = "allreduce,float32,sum,in place,8 ranks,2 hosts 4000000 40 "
	for text, want := range map[string]string{
		"[\n" + one + ",\n" + strings.Replace(one, `"0"`, `"3"`, 1) + "]\n": row + "0; " + row + "3; true wrong data",
		one + "\n" + strings.Replace(one, `"0"`, `"N/A"`, 1) + "\n":         row + "0; " + row + "-; true",
		" [" + one + "]\n [" + one + "," + one[:30]:                         row + "0; true; " + row + "0; false",
		"[" + one: row + "0; false",
	} {
		docs, err := ReadRecords(strings.NewReader(text))
		if got := brief(docs); !IsRecords([]byte(text)) || err != nil || got != want {
			t.Errorf("%s\ngot %s and %v", text, got, err)
		}
	}
}

func TestNewerJSONIsReadWithAWarning(t *testing.T) {
	docs, err := ReadJSON([]byte(strings.Replace(sampleJSON, `"version":1`, `"version":4`, 1)))
	if err != nil || len(docs[0].Results) != 3 || !strings.Contains(docs[0].Warnings[0], "has version 4") {
		t.Errorf("%v, %+v", err, docs)
	}
}
