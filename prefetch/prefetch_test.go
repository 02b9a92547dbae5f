package prefetch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gocomm/costmodel"
)

// randomCurve has a latency and a bandwidth, and by turns noise and steps up and down.
func randomCurve(r *rand.Rand) *costmodel.Model {
	latency, noise, steps := oneOf(r, 0, 5, 50.0), oneOf(r, 0, 0.5), oneOf(r, 0, 0.3)
	var points []costmodel.Point
	for size := int64(1); size < 1<<16; size += 1 + r.Int64N(size) {
		at := func() costmodel.Point {
			return costmodel.Point{Bytes: size, Time: (latency + float64(size)/10) * (1 + noise*r.Float64())}
		}
		if points = append(points, at()); r.Float64() < steps {
			latency = max(0, latency+r.NormFloat64()*20+10)
			points = append(points, at())
		}
	}
	model, _ := costmodel.New(points)
	return model
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// randomProblem has limits that range from allowing nothing to allowing anything.
func randomProblem(seed uint64, gathers int) (*problem, *Graph) {
	return randomStep(seed, gathers, false)
}

func randomStep(seed uint64, gathers int, gradients bool) (*problem, *Graph) {
	r := rand.New(rand.NewPCG(seed, 0))
	p := &problem{model: randomCurve(r), limits: Limits{
		Memory: oneOf[int64](r, 900, 1300, 3000, 1e9), Buffered: oneOf[int64](r, 0, 500, 2000, 1e9, 1e9), Fused: oneOf[int64](r, 0, 300, 1000, 1e9, 1e9),
	}}
	compute, largest := oneOf(r, 1, 20, 60.0), oneOf[int64](r, 4, 50, 400)
	add := func(kind Kind, bytes int64, time float64) {
		p.nodes = append(p.nodes, Node{fmt.Sprint("n", len(p.nodes)), kind, bytes, time, r.Int64N(1000)})
	}
	for range r.IntN(2) {
		add(Input, 0, oneOf(r, 0, compute))
	}
	for range gathers {
		if r.IntN(4) > 0 {
			add(oneOf(r, Compute, Reload), 0, compute*r.ExpFloat64())
		}
		add(AllGather, r.Int64N(oneOf(r, 4, largest, largest)), oneOf(r, 0, 0, compute))
		for gradients && r.IntN(2) == 0 {
			add(Compute, 0, compute*r.ExpFloat64())
			add(ReduceScatter, r.Int64N(2*largest), oneOf(r, 0, 0, compute))
		}
	}
	g, _ := NewGraph(p.nodes)
	p.scatterModel = p.model
	if gradients && r.IntN(2) == 0 {
		p.scatterModel = randomCurve(r)
		g = g.WithReduceScatter(p.scatterModel)
	}
	return p, g
}

func drawProblem(t *rapid.T, maxGathers int) (*problem, *Graph) {
	return randomStep(rapid.Uint64().Draw(t, "seed"), maxGathers-rapid.IntRange(0, maxGathers).Draw(t, "fewer"), rapid.Bool().Draw(t, "gradients"))
}

func atMost(a, b float64) bool { return a <= b*(1+1e-12)+1e-9 }

func TestSchedulesKeepTheirPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, g := drawProblem(t, 150)
		// With almost no search, only the fallbacks keep the promises.
		plan := g.planWithGradients(p.model, p.limits, oneOf(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "effort"), 0)), effort{1, 2}, effortFor(150)))
		bound := g.LowerBound(p.model, p.limits)
		for name, s := range map[string]*Schedule{"plan": plan, "none": g.OnDemand(p.model), "deepcompile": g.DeepCompile(p.model, p.limits)} {
			rules := *p
			if name == "none" { // which waits for every call
				rules.limits.Memory = 0
			}
			j := rules.play(s)
			switch {
			case j.invalid || j.overSize || j.overMemory && name != "deepcompile":
				t.Fatalf("%s: invalid %v, over memory %v, over another limit %v", name, j.invalid, j.overMemory, j.overSize)
			case j.now != s.Time || j.peak != s.Peak || math.Abs(s.Time-s.Exposed-g.elapsed[len(p.nodes)]) > 1e-6:
				t.Fatalf("%s claims %v µs (%v exposed) and %d bytes, but has %v and %d", name, s.Time, s.Exposed, s.Peak, j.now, j.peak)
			case !j.overMemory && (!atMost(plan.Time, s.Time) || !atMost(bound, s.Time)):
				t.Fatalf("%s takes %v, the plan %v, and the bound is %v", name, s.Time, plan.Time, bound)
			}
		}
	})
}

func TestPlanIsTheFastestScheduleInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, g := drawProblem(t, 5)
		if len(g.scatters) > 0 { // the search is exact only where gradients have room
			p.limits.Memory = 1e9
		}
		if got, want := g.Plan(p.model, p.limits).Time, (judge{problem: p}).fastest(true); !atMost(got, want) || !atMost(want, got) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// logExcess gives the figures of docs/performance.md, and returns the mean.
func logExcess(t *testing.T, percents []float64) (mean float64) {
	slices.Sort(percents)
	for _, p := range percents {
		mean += p / float64(len(percents))
	}
	equal, _ := slices.BinarySearch(percents, 1e-9)
	t.Logf("equal on %d of %d; slower by %.3f%% on average and %.2f%% at worst", equal, len(percents), mean, slices.Max(percents))
	return mean
}

func TestPlanAndBoundBesideEverySchedule(t *testing.T) {
	var excess []float64
	for seed := range uint64(300) {
		p, g := randomProblem(seed, 4)
		best, plan, bound := judge{problem: p}.fastest(false), g.Plan(p.model, p.limits).Time, g.LowerBound(p.model, p.limits)
		if !atMost(bound, best) || !atMost(best, plan) {
			t.Errorf("seed %d: the bound is %v, the best %v and the plan %v", seed, bound, best, plan)
		}
		excess = append(excess, 100*(plan-best)/max(best, 1e-9))
	}
	logExcess(t, excess)
}

func TestTheLeastEffortIsCloseToAnExhaustiveSearch(t *testing.T) {
	var excess []float64
	for seed := range uint64(200) {
		p, g := randomProblem(seed, 400)
		quick, exhaustive := g.planWithGradients(p.model, p.limits, effortFor(1e6)), g.planWithGradients(p.model, p.limits, effort{math.MaxInt, math.MaxInt})
		excess = append(excess, 100*(quick.Time/exhaustive.Time-1))
	}
	if logExcess(t, excess) > 0.1 || slices.Max(excess) > 2 {
		t.Error("the search has become worse")
	}
}

func TestWithGradientsNoScheduleBeatsTheBound(t *testing.T) {
	var excess []float64
	for seed := range uint64(300) {
		p, g := randomStep(seed, 3, true)
		best, plan, bound := judge{problem: p}.fastest(false), g.Plan(p.model, p.limits).Time, g.LowerBound(p.model, p.limits)
		if !atMost(bound, best) || !atMost(best, plan) {
			t.Errorf("seed %d: the bound is %v, the best %v and the plan %v", seed, bound, best, plan)
		}
		excess = append(excess, 100*(plan-best)/max(best, 1e-9))
	}
	logExcess(t, excess)
}

func smallTensors(count int, compute float64) *Graph {
	var nodes []Node
	for i := range count {
		nodes = append(nodes, Node{Name: fmt.Sprint("w", i), Kind: AllGather, Bytes: 1000, Time: compute})
	}
	g, _ := NewGraph(nodes)
	return g
}

func TestALongGroupStopsAtTheFootOfAStep(t *testing.T) {
	model, _ := costmodel.New([]costmodel.Point{{Bytes: 1, Time: 100}, {Bytes: 777_000, Time: 100}, {Bytes: 777_000, Time: 1e4}, {Bytes: 1e7, Time: 1e5}})
	if s := smallTensors(7770, 0).planWithGradients(model, Limits{1e9, 1e9, 1e9}, effortFor(1e6)); s.Calls != 10 || s.Time != 1000 {
		t.Errorf("%d calls take %v µs", s.Calls, s.Time)
	}
}

func TestTheSearchIsNotQuadratic(t *testing.T) {
	const gathers = 100_000
	g, limits := smallTensors(gathers, 1), Limits{1e12, 1e12, 1e12}
	starts := newStarts(g.newPlanner(randomCurve(rand.New(rand.NewPCG(1, 0))), limits), effortFor(gathers))
	var tried int
	for end := range gathers {
		tried += len(starts.of(end+1, nil))
	}
	if tried > 40*gathers {
		t.Errorf("it tries %d starts for each end", tried/gathers)
	}
}

func TestACallThatGainsNothingIsLeftOut(t *testing.T) {
	s := smallTensors(3, 5).Plan(randomCurve(rand.New(rand.NewPCG(1, 0))), Limits{})
	if slices.ContainsFunc(s.Steps, Step.IsPrefetch) || s.Calls != 3 {
		t.Errorf("got %+v", s)
	}
}

func TestBadNodesAreNamed(t *testing.T) {
	for want, node := range map[string]Node{
		"duplicate name: node 1": {Name: "a", Kind: Compute},
		"no name":                {Kind: Compute},
		`unknown kind "gather"`:  {Name: "b", Kind: "gather"},
		"late input":             {Name: "b", Kind: Input},
		"-1 bytes, is negative":  {Name: "b", Kind: AllGather, Bytes: -1},
		"more than 2^60":         {Name: "b", Kind: AllGather, Bytes: math.MaxInt64},
		"its peak":               {Name: "b", Kind: Compute, Peak: -1},
		"its time":               {Name: "b", Kind: Compute, Time: math.NaN()},
	} {
		_, err := NewGraph([]Node{{Name: "a", Kind: AllGather, Bytes: 1}, node})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), fmt.Sprintf("node 2 (%q)", node.Name)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
