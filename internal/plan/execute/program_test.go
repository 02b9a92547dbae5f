package execute

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/costmodel"
	"gocomm/prefetch"
)

// Played against the model, a program takes as long as its schedule was predicted to.
func TestAProgramIsItsSchedule(t *testing.T) {
	const ranks = 3
	model, _ := costmodel.New([]costmodel.Point{{Bytes: 1, Time: 20}, {Bytes: 48_000, Time: 500}})
	rapid.Check(t, func(t *rapid.T) {
		var nodes []prefetch.Node
		for i := range rapid.IntRange(1, 20).Draw(t, "nodes") {
			node := prefetch.Node{Name: fmt.Sprint(i), Kind: prefetch.Compute, Time: float64(rapid.IntRange(0, 300).Draw(t, "time"))}
			if rapid.Bool().Draw(t, "calls") {
				node.Kind, node.Bytes = rapid.SampledFrom([]prefetch.Kind{prefetch.AllGather, prefetch.ReduceScatter}).Draw(t, "kind"), 16*ranks*rapid.Int64Range(0, 1000).Draw(t, "size")
			}
			nodes = append(nodes, node)
		}
		graph, _ := prefetch.NewGraph(nodes)
		limits := prefetch.Limits{Memory: rapid.Int64Range(0, 200_000).Draw(t, "memory"), Buffered: 1e9, Fused: 1e9}
		for _, schedule := range []*prefetch.Schedule{graph.OnDemand(model), graph.DeepCompile(model, limits), graph.Plan(model, limits)} {
			now, arrivals := 0.0, []float64{0}
			for _, a := range Compile(nodes, schedule, ranks) {
				if share := a.Fetch + a.Reduce; share > 0 {
					arrivals = append(arrivals, max(now, arrivals[len(arrivals)-1])+model.Predict(share*ranks))
				}
				now = max(now, arrivals[a.Await]) + float64(a.Compute/time.Microsecond)
			}
			if math.Abs(now-schedule.Time) > 1e-6 {
				t.Fatalf("took %v, not %v", now, schedule.Time)
			}
		}
	})
}
