package predict

import (
	"strings"
	"testing"

	"gocomm/bw"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/results/writer"
	"gocomm/internal/workload/pattern"
)

func predictor(t *testing.T, choice curve.Key) *Predictor {
	t.Helper()
	const model = "routine,group_size,bytes,time_us\nallgather,4,1024,10\nallgather,4,3072,20\nallreduce,4,8,5\nallreduce,4,1032,7\n"
	curves, err := curve.Read(strings.NewReader(model), choice)
	if err != nil {
		t.Fatal(err)
	}
	return &Predictor{Curves: curves, Choice: choice, Method: Piecewise}
}

func expect(t *testing.T, doc writer.Document, want map[results.Format]string) {
	t.Helper()
	for format, part := range want {
		var text strings.Builder
		if err := writer.Write(&text, format, doc); err != nil || !strings.Contains(text.String(), part) {
			t.Errorf("%v; want %q in:\n%s", err, part, &text)
		}
	}
}

func TestSizesAreInterpolatedOrMarked(t *testing.T) {
	doc, err := predictor(t, curve.Key{curve.Routine: "allgather"}).Sizes([]int64{2048, 6144})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, doc, map[results.Format]string{
		results.Table: "  bytes  time (us)\n   2048      15.00\n   6144      35.00  extrapolated\n",
		results.CSV:   "bytes,time_us,extrapolated,estimated\n2048,15,false,false\n6144,35,true,false\n",
		results.JSON:  `"predictions":[{"bytes":2048,"time_us":15,"extrapolated":false,"estimated":false},{"bytes":6144,"time_us":35,"extrapolated":true,"estimated":false}]`,
	})
}

func TestARoutineIsNeverChosenForTheUser(t *testing.T) {
	if _, err := predictor(t, curve.Key{}).Sizes([]int64{8}); err == nil || !strings.Contains(err.Error(), "--routine: allgather, allreduce") {
		t.Errorf("got %v", err)
	}
}

func TestAJobAddsUpItsCallsOnEachRoutinesCurve(t *testing.T) {
	file := &pattern.File{Rows: []pattern.Row{
		{Line: 2, Routine: routine.AllGather, Type: dtype.Float32, HasCount: true, Count: 128, Calls: results.Some[int64](3)},
		{Line: 3, Routine: routine.AllReduce, Type: dtype.Float32, Bytes: 520, Ranks: 2},
		{Line: 4, Routine: routine.AllReduce, Type: dtype.Float32, Bytes: 520, Ranks: 1},
	}}
	doc, err := predictor(t, curve.Key{}).Job(file)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, doc, map[results.Format]string{
		results.Table: "total of 3 rows, with no overlap: 47.33 us\nThe total is an estimate",
		results.CSV:   ",true\n520,0,false,4,allreduce,1,0,false\n",
		results.JSON:  `"estimated":true,"estimated_from":{"ranks":4},"line":3`,
	})
	file.Rows[1].Routine = routine.Broadcast
	if _, err := predictor(t, curve.Key{}).Job(file); err == nil || !strings.HasPrefix(err.Error(), "line 3 of the pattern file") {
		t.Errorf("with no curve for a row: %v", err)
	}
}

func TestTheIdealNamesItsLinkOrWhyThereIsNone(t *testing.T) {
	expect(t, Ideal(routine.AllReduce, bw.Cluster{Ranks: 16, Nodes: 2, Intra: 420, Inter: 80}), map[results.Format]string{
		results.Table: "150.00 GB/s, limited by the inter-node link\n  intra-node, at 420 GB/s per GPU, allows 450.00 GB/s\n",
		results.CSV:   "allreduce,16,2,150,inter-node,450,150,\n",
	})
	expect(t, Ideal(routine.SendRecv, bw.Cluster{Ranks: 2, Nodes: 1}), map[results.Format]string{
		results.Table: "n/a, since sendrecv",
		results.JSON:  `"ideal_gb_s":null,"limit":null`,
	})
}
