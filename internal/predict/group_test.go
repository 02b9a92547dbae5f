package predict

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/pattern"
)

const gigabyte = 1_000_000_000

type fataler interface{ Fatal(...any) }

func predictorOf(t fataler, model string) *Predictor {
	curves, err := curve.Read(strings.NewReader(model), curve.Key{})
	if err != nil {
		t.Fatal(err)
	}
	return &Predictor{Curves: curves, Method: Piecewise}
}

// modelOf gives each group a latency of 10 µs, and 1000 µs more for a gigabyte.
func modelOf(r routine.Routine, shapes ...groups.Shape) string {
	text := "routine,group_size,group_nodes,bytes,time_us\n"
	for _, s := range shapes {
		prefix := strings.ReplaceAll(fmt.Sprintf("%s,%d,%d,", r, s.Ranks, s.Nodes), ",0,", ",,")
		text += fmt.Sprintf("%s8,10\n%[1]s%d,1010\n", prefix, gigabyte)
	}
	return text
}

func on(ranks, nodes int) groups.Shape { return groups.Shape{Ranks: ranks, Nodes: nodes} }

func rowOn(r routine.Routine, s groups.Shape, bytes int64) pattern.Row {
	return pattern.Row{Routine: r, Type: dtype.Float32, Bytes: bytes, Ranks: s.Ranks, Nodes: s.Nodes}
}

func TestScalingWorkedByHand(t *testing.T) {
	for _, c := range []struct {
		routine     routine.Routine
		from, to    groups.Shape
		steps, load float64
	}{
		{routine.AllGather, on(2, 1), on(8, 1), 7, 7.0 / 4},
		{routine.AllGather, on(2, 0), on(8, 0), 7, 7.0 / 4},
		{routine.AllGather, on(16, 2), on(2, 2), 1.0 / 15, (1.0 / 2) / (15.0 / 16 / 8)},
		{routine.AllReduce, on(2, 2), on(8, 8), 3, 7.0 / 4},
		{routine.AllReduce, on(16, 2), on(64, 8), 10.0 / 8, (63.0 / 64) / (15.0 / 16)},
		{routine.Broadcast, on(2, 2), on(8, 4), 7, 1.0 / 2},
		{routine.AllToAll, on(16, 2), on(8, 4), 7.0 / 15, 3.0 / 2},
		{routine.Gather, on(16, 2), on(8, 4), 7.0 / 15, 3.0 / 2},
		{routine.SendRecv, on(2, 2), on(64, 8), 1, 1},
	} {
		got, err := predictorOf(t, modelOf(c.routine, c.from)).Row(rowOn(c.routine, c.to, gigabyte))
		if want := 10*c.steps + 1000*c.load; err != nil || math.Abs(got.Time-want) > 1e-6 || !got.Estimated || got.EstimatedFrom != c.from {
			t.Errorf("%+v: got %+v, %v; want %g", c, got, err, want)
		}
	}
}

func TestTheGroupChoosesTheCurve(t *testing.T) {
	for _, c := range []struct {
		measured []groups.Shape
		call     groups.Shape
		want     string // the curve, or the error
	}{
		{[]groups.Shape{on(8, 1), on(80, 10)}, on(10, 10), "estimated from 80 ranks on 10 nodes"},
		{[]groups.Shape{on(8, 1), on(2, 2)}, on(2, 1), "estimated from 8 ranks on 1 node"},
		{[]groups.Shape{on(8, 8), on(16, 2)}, on(64, 8), "estimated from 16 ranks on 2 nodes"},
		{[]groups.Shape{on(2, 2), on(8, 8)}, on(4, 4), "estimated from 8 ranks on 8 nodes"},
		{[]groups.Shape{on(8, 1), on(8, 8)}, on(8, 8), "measured on 8 ranks on 8 nodes"},
		{[]groups.Shape{on(8, 1), on(80, 10)}, on(8, 0), "measured on 8 ranks on 1 node"},
		{[]groups.Shape{on(8, 1), on(80, 10)}, on(16, 0), "estimated from 80 ranks on 10 nodes"},
		{[]groups.Shape{on(8, 1), on(80, 10)}, on(0, 2), "estimated from 80 ranks on 10 nodes"},
		{[]groups.Shape{on(8, 1), on(8, 8)}, on(8, 0), "--group-nodes: 1, 8"},
		{[]groups.Shape{on(8, 1), on(4, 1)}, on(0, 0), "--group-size: 8, 4"},
		{[]groups.Shape{on(8, 1)}, on(8, 2), "no allreduce curve across nodes, only for 8 ranks on 1 node"},
		{[]groups.Shape{on(8, 1)}, on(16, 0), "no allreduce curve across nodes"},
		{[]groups.Shape{on(16, 2)}, on(8, 1), "no allreduce curve within one node"},
		{[]groups.Shape{on(1, 1)}, on(2, 1), "no allreduce curve within one node"},
		{[]groups.Shape{on(8, 0)}, on(16, 2), "give the model a group_nodes column"},
	} {
		p := predictorOf(t, modelOf(routine.AllReduce, c.measured...))
		each, err := p.Row(rowOn(routine.AllReduce, c.call, 1024))
		got := each.marks()
		if err != nil {
			got = err.Error()
		} else if !each.Estimated {
			got = "measured on " + p.used[0].Group().String()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v from %v: got %q, want %q", c.call, c.measured, got, c.want)
		}
	}
}

func TestATimeNeverComesFromAnotherKindOfLink(t *testing.T) {
	shape := rapid.Custom(func(t *rapid.T) groups.Shape {
		nodes := rapid.SampledFrom([]int{1, 1, 2, 3, 64}).Draw(t, "nodes")
		return on(rapid.IntRange(max(nodes, 2), 8*nodes).Draw(t, "ranks"), nodes)
	})
	rapid.Check(t, func(t *rapid.T) {
		r, call := rapid.SampledFrom(routine.All()).Draw(t, "routine"), shape.Draw(t, "call")
		measured := rapid.SliceOfN(shape, 1, 3).Draw(t, "measured")
		var served bool
		for _, m := range measured {
			served = served || (m.Nodes > 1) == (call.Nodes > 1)
		}
		p := predictorOf(t, modelOf(r, measured...))
		got, err := p.Row(rowOn(r, call, rapid.Int64Range(1, 1<<40).Draw(t, "bytes")))
		if served != (err == nil) {
			t.Fatalf("got %v", err)
		}
		if !served {
			return
		}
		if from := p.used[0].Group(); (from.Nodes > 1) != (call.Nodes > 1) || got.Estimated != (from != call) || !(got.Time > 0) || math.IsInf(got.Time, 0) {
			t.Fatalf("got %+v from %v", got, from)
		}
	})
}

func TestABareCurveServesAnyGroupAsItStands(t *testing.T) {
	got, err := predictorOf(t, "bytes,time_us\n1000,7\n").Row(rowOn(routine.AllToAll, on(64, 8), 1000))
	if err != nil || got.Time != 7 || got.Estimated {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARunsNodesAreItsWholeGroups(t *testing.T) {
	const model = `{"schema": 1, "backend": "mpi", "ranks": 2, "nodes": 2, "complete": true,
"results": [{"routine": "broadcast", "group_size": 2, "bytes": 1000, "time_us": 7}]}`
	if _, err := predictorOf(t, model).Row(rowOn(routine.Broadcast, on(2, 1), 1000)); err == nil {
		t.Error("the network's curve served one node")
	}
	if got, err := predictorOf(t, model).Row(rowOn(routine.Broadcast, on(4, 2), 1000)); err != nil || got.Time != 7 {
		t.Errorf("more ranks on host memory bring no more NICs: got %+v, %v", got, err)
	}
}

func TestTenNodesAreNotPricedAsNVLinkOnSharedData(t *testing.T) {
	var logs string
	for _, name := range []string{"2026_8xh100", "2026_10x8h100"} {
		text, err := os.ReadFile("../../../shared/data/nccl-tests/" + name + "_five_collectives.txt")
		if err != nil {
			t.Skip("../shared is absent")
		}
		logs += string(text)
	}
	// The same cluster's log of one GPU on each of ten nodes has 39.75 ms.
	got, err := predictorOf(t, logs).Row(rowOn(routine.AllReduce, on(10, 10), 1<<30))
	if err != nil || got.EstimatedFrom != on(80, 10) || math.Abs(got.Time/39750-1) > 0.15 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASendAcrossNodesTakesTheTimeOfTheRanksThatCrossed(t *testing.T) {
	const model = "routine,group_size,group_nodes,bytes,time_us,time_max_us\nsendrecv,16,2,8,5,10\nsendrecv,16,2,1000000000,6000,20010\n"
	for _, method := range []string{Piecewise, AlphaBeta} {
		p := predictorOf(t, model)
		p.Method = method
		if got, err := p.Row(rowOn(routine.SendRecv, on(2, 2), gigabyte)); err != nil || math.Abs(got.Time-20010) > 10 {
			t.Errorf("%s: got %+v, %v", method, got, err)
		}
	}
}

func TestARowThatIsTakenToStayOnOneNodeIsWarnedOf(t *testing.T) {
	for nodes, want := range map[int]bool{0: true, 1: false} {
		p := predictorOf(t, modelOf(routine.AllReduce, on(8, 1), on(80, 10)))
		_, err := p.Row(rowOn(routine.AllReduce, on(8, nodes), gigabyte))
		if err != nil || strings.Contains(fmt.Sprint(p.Warnings()), "taken to stay within one node") != want {
			t.Errorf("on %d nodes: got %q, %v", nodes, p.Warnings(), err)
		}
	}
}
