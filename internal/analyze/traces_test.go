package analyze

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results/curve"
	"gocomm/internal/workload/torchjob"
)

// A simulation is a job whose steps compute for 1000 µs and then make their calls. Each host has its own clock.
type simulation struct {
	ranks, steps int
	calls        []simulatedCall
	// jitter is the standard deviation of the compute, and delay adds to it.
	jitter    float64
	delay     func(rank, step int) float64
	lateStart map[int]float64
	missing   []int
	// perHost is the ranks on each host, or 0 for traces that name none.
	perHost int
	seed    uint64
}

type simulatedCall struct {
	routine string
	// Groups have size ranks that lie stride apart.
	size, stride int
	transfer     func(first int) float64
}

func takes(time float64) func(int) float64 { return func(int) float64 { return time } }

func lateBy(time float64, ranks ...int) func(int, int) float64 {
	return func(rank, _ int) float64 {
		if slices.Contains(ranks, rank) {
			return time
		}
		return 0
	}
}

func (s simulation) write(t *testing.T) string {
	random, now, events := rand.New(rand.NewPCG(s.seed, 1)), make([]float64, s.ranks), make([][]string, s.ranks)
	emit := func(rank int, category, name string, start, duration float64, args string) {
		events[rank] = append(events[rank], fmt.Sprintf(`{"ph": "X", "cat": %q, "name": %q, "tid": 7, "ts": %.3f, "dur": %.3f, "args": {%s}}`,
			category, name, start+float64(rank)*7e8, duration, args))
	}
	for rank := range s.ranks {
		now[rank] = s.lateStart[rank]
		emit(rank, "Trace", "PyTorch Profiler (0)", now[rank], 1, "")
	}
	for step := range s.steps {
		for rank := range s.ranks {
			compute := 1000 + s.jitter*random.NormFloat64()
			if s.delay != nil {
				compute += s.delay(rank, step)
			}
			emit(rank, "kernel", "gemm", now[rank], compute, "")
			now[rank] += compute
		}
		for _, call := range s.calls {
			for first := range s.ranks {
				if first/call.stride%call.size > 0 {
					continue
				}
				var members []int
				end := 0.0
				for i := range call.size {
					members = append(members, first+i*call.stride)
					end = max(end, now[members[i]])
				}
				list, _ := json.Marshal(members)
				for _, rank := range members {
					if call.routine == "broadcast" { // a rank needs only the root
						end = max(now[rank], now[first]-call.transfer(first))
					}
					emit(rank, "kernel", "ncclDevKernel", now[rank], end+call.transfer(first)-now[rank], fmt.Sprintf(
						`"Collective name": %q, "dtype": "Float", "In msg nelems": 250000, "Out msg nelems": 250000, "Group size": %d, "Process Group Name": "%d", "Process Group Ranks": "%s"`,
						call.routine, call.size, call.stride, list))
					now[rank] = end + call.transfer(first)
				}
			}
		}
	}
	dir := t.TempDir()
	for rank := range s.ranks {
		if !slices.Contains(s.missing, rank) {
			host := ""
			if s.perHost > 0 {
				host = fmt.Sprintf(`"host_name": "h%d", `, rank/s.perHost)
			}
			write(t, dir, fmt.Sprint(rank), fmt.Sprintf(`{%s"distributedInfo": {"rank": %d, "world_size": %d}, "traceEvents": [%s]}`,
				host, rank, s.ranks, strings.Join(events[rank], ",")))
		}
	}
	return dir
}

func write(t *testing.T, dir, name, text string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// analyzed also writes every format.
func analyzed(t *testing.T, model *Model, paths ...string) *Document {
	t.Helper()
	job, err := torchjob.Reader{Progress: func(string) {}, Other: RefuseOther}.Read(paths)
	if err != nil {
		t.Fatal(err)
	}
	doc, err := Analyze(job, model)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, err := range []error{doc.WriteTable(&text), doc.WriteCSV(&text), json.NewEncoder(&text).Encode(doc), doc.Page().Write(io.Discard)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if text := text.String(); strings.Contains(text, "NaN") || strings.Contains(text, "%!") || doc.NextStep == "" {
		t.Fatalf("the output is broken:\n%s", text)
	}
	return doc
}

func named(doc *Document) (ranks []int) {
	for _, s := range doc.Stragglers {
		ranks = append(ranks, s.Rank)
	}
	return distinct(ranks)
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-3*math.Abs(want)+0.01 }

func allReduceOn(ranks int) []simulatedCall {
	return []simulatedCall{{"allreduce", ranks, 1, takes(200)}}
}

func TestWaitingIsToldFromTransfer(t *testing.T) {
	doc := analyzed(t, nil, simulation{ranks: 4, steps: 3, calls: allReduceOn(4), delay: lateBy(800, 2)}.write(t))
	row, s := doc.Calls[0], doc.Stragglers[0]
	if len(doc.Calls) != 1 || row.Calls != 3 || *row.Bytes != 1e6 || row.Time != 200 || *row.Wait != 600 || *row.BusBW != 7.5 || row.IncludesWait {
		t.Errorf("got %+v", row)
	}
	if len(doc.Stragglers) != 1 || s.Rank != 2 || s.Cost != 2400 || s.LateCalls != 3 {
		t.Errorf("got %+v", doc.Stragglers)
	}
	if b := doc.Time; b.Profiled != 6000 || b.Wait != 1800 || b.Transfer != 600 || b.Exposed != 2400 || doc.Verdict != lateRanks || doc.PerRank[2].Comm != 600 {
		t.Errorf("got %+v, %s, %+v", b, doc.Verdict, doc.PerRank)
	}
}

func TestWhoIsAStraggler(t *testing.T) {
	twoGroups := []simulatedCall{{"allreduce", 4, 1, takes(100)}, {"allreduce", 2, 4, takes(200)}}
	withBroadcast := append([]simulatedCall{{"broadcast", 4, 1, takes(20)}}, allReduceOn(4)...)
	once := func(rank, step int) float64 { return lateBy(5000, 1)(rank+step*4, 0) }
	for name, c := range map[string]struct {
		simulation
		want []int
	}{
		"one of two":                    {simulation{ranks: 2, steps: 5, calls: allReduceOn(2), delay: lateBy(500, 0)}, []int{0}},
		"a whole host":                  {simulation{ranks: 8, steps: 5, calls: allReduceOn(8), delay: lateBy(500, 4, 5, 6, 7)}, []int{4, 5, 6, 7}},
		"late once, within the profile": {simulation{ranks: 4, steps: 5, calls: allReduceOn(4), delay: once}, []int{1}},
		"slightly late, but always":     {simulation{ranks: 8, steps: 60, calls: allReduceOn(8), jitter: 60, delay: lateBy(120, 3)}, []int{3}},
		"too little to matter":          {simulation{ranks: 4, steps: 60, calls: allReduceOn(4), delay: lateBy(25, 3)}, nil},
		"not those that it holds up":    {simulation{ranks: 8, steps: 5, calls: twoGroups, delay: lateBy(500, 5)}, []int{5}},
		"a late root":                   {simulation{ranks: 4, steps: 5, calls: withBroadcast, delay: lateBy(500, 0)}, []int{0}},
		"not a root that leaves early":  {simulation{ranks: 4, steps: 5, calls: withBroadcast, delay: lateBy(500, 2)}, []int{2}},
		"only its profiler was late":    {simulation{ranks: 8, steps: 5, calls: twoGroups, lateStart: map[int]float64{5: 9000}}, nil},
		"with others missing":           {simulation{ranks: 8, steps: 5, calls: allReduceOn(8), delay: lateBy(500, 5), missing: []int{0, 1}}, []int{5}},
		"the straggler is missing":      {simulation{ranks: 8, steps: 5, calls: allReduceOn(8), delay: lateBy(500, 5), missing: []int{5}}, nil},
	} {
		c.jitter = max(c.jitter, 5)
		doc := analyzed(t, nil, c.write(t))
		if !slices.Equal(named(doc), c.want) || !slices.Equal(doc.MissingRanks, c.missing) || doc.Calls[0].IncludesWait != (c.missing != nil) {
			t.Errorf("%s: got %+v, missing %v, %+v", name, doc.Stragglers, doc.MissingRanks, doc.Calls[0])
		}
	}
}

func TestJitterAloneSeldomNamesARank(t *testing.T) {
	alarms, jobs := 0, 0
	for _, ranks := range []int{2, 4, 16} {
		for _, steps := range []int{3, 20} {
			for seed := range uint64(15) {
				doc := analyzed(t, nil, simulation{ranks: ranks, steps: steps, calls: allReduceOn(ranks), jitter: 30, seed: seed}.write(t))
				alarms, jobs = alarms+min(len(doc.Stragglers), 1), jobs+1
			}
		}
	}
	if alarms > jobs/30 {
		t.Errorf("%d of %d sound jobs had a straggler", alarms, jobs)
	}
}

func TestASlowGroupIsNamed(t *testing.T) {
	slowSecond := func(first int) float64 { return 200 + lateBy(600, 2)(first, 0) }
	doc := analyzed(t, nil, simulation{ranks: 8, steps: 4, calls: []simulatedCall{{"allreduce", 2, 1, slowSecond}, {"allgather", 8, 1, takes(50)}}}.write(t))
	at := slices.IndexFunc(doc.Calls, func(row *Row) bool { return row.SlowGroup != nil })
	if at < 0 || !slices.Equal(doc.Calls[at].SlowGroup.Ranks, []int{2, 3}) || doc.Calls[at].SlowGroup.Others != 200 {
		t.Errorf("got %q", doc.Answer)
	}
}

func modelOf(t *testing.T, csv string) *Model {
	curves, err := curve.Read(strings.NewReader("routine,group_size,bytes,time_us\n"+csv), curve.Key{})
	if err != nil {
		t.Fatal(err)
	}
	return &Model{Curves: curves}
}

func TestAModelSaysWhereTheTimeWent(t *testing.T) {
	model := modelOf(t, "allreduce,4,500000,150\nallreduce,4,1500000,450\n")
	for verdict, c := range map[string]struct {
		simulation
		traffic, slowdown, wait float64
	}{
		traffic:      {simulation{calls: []simulatedCall{{"allreduce", 4, 1, takes(310)}}}, 600, 20, 0},
		slowNetwork:  {simulation{calls: []simulatedCall{{"allreduce", 4, 1, takes(900)}}}, 600, 1200, 0},
		lateRanks:    {simulation{calls: []simulatedCall{{"allreduce", 4, 1, takes(300)}}, delay: lateBy(1000, 1)}, 600, 0, 1500},
		computeBound: {simulation{calls: []simulatedCall{{"allreduce", 4, 1, takes(50)}}}, 100, 0, 0},
		undivided:    {simulation{calls: []simulatedCall{{"allreduce", 4, 1, takes(300)}}, delay: lateBy(1000, 1), missing: []int{1}}, 600, 0, 0},
	} {
		c.ranks, c.steps = 4, 2
		doc := analyzed(t, model, c.write(t))
		b := doc.Time
		if doc.Verdict != verdict || *doc.Calls[0].Model != 300 || !near(b.Traffic, c.traffic) || !near(b.Slowdown, c.slowdown) || !near(b.Wait, c.wait) ||
			!near(b.Exposed, b.Traffic+b.Slowdown+b.Wait+b.Undivided) {
			t.Errorf("%s: got %s, %+v", verdict, doc.Verdict, b)
		}
	}
}

func TestAModelOfOtherCalls(t *testing.T) {
	dir := simulation{ranks: 4, steps: 1, calls: append(allReduceOn(4), simulatedCall{"broadcast", 4, 1, takes(10)})}.write(t)
	doc := analyzed(t, modelOf(t, "allreduce,2,1000000,100\nallreduce,2,2000000,200\n"), dir)
	if warnings := strings.Join(doc.Warnings, "\n"); *doc.Calls[0].Model != 150 || doc.Calls[1].Model != nil ||
		!strings.Contains(warnings, "on 4 ranks is estimated from 2 ranks") || !strings.Contains(warnings, "broadcast has no idle time") {
		t.Errorf("got %+v, %s", doc.Calls, warnings)
	}
	job, _ := torchjob.Reader{}.Read([]string{dir})
	if _, err := Analyze(job, modelOf(t, "gather,4,8,1\ngather,4,16,2\n")); err == nil || !strings.Contains(err.Error(), "fits none") {
		t.Errorf("got %v", err)
	}
}

func TestACallAcrossHostsIsNotHeldToNVLink(t *testing.T) {
	const nvlink, network = "allreduce,4,1,1000000,50\nallreduce,4,1,2000000,100\n", "allreduce,2,2,1000000,600\nallreduce,2,2,2000000,1200\n"
	model := func(rows string) *Model {
		curves, err := curve.Read(strings.NewReader("routine,group_size,group_nodes,bytes,time_us\n"+rows), curve.Key{})
		if err != nil {
			t.Fatal(err)
		}
		return &Model{Curves: curves}
	}
	dir := simulation{ranks: 4, perHost: 1, steps: 2, calls: []simulatedCall{{"allreduce", 4, 1, takes(900)}}}.write(t)
	if doc := analyzed(t, model(nvlink+network), dir); doc.Verdict != traffic || *doc.Calls[0].Model != 900 {
		t.Errorf("got %s, with an idle time of %g", doc.Verdict, *doc.Calls[0].Model)
	}
	job, _ := torchjob.Reader{}.Read([]string{dir})
	if _, err := Analyze(job, model(nvlink)); err == nil || !strings.Contains(err.Error(), "no allreduce curve across nodes") {
		t.Errorf("got %v", err)
	}
}

func TestARankSeenAtFewCallsDoesNotSetWhatIsUsual(t *testing.T) {
	records := map[*rank]*record{new(rank): {meetings: 1}}
	for _, size := range []float64{1, 2, 3} {
		records[new(rank)] = &record{meetings: 8, delay: size, squares: size * size}
	}
	if delay, scatter := usualOf(records); delay != 2 || scatter != 2 {
		t.Errorf("got a delay of %g and a scatter of %g", delay, scatter)
	}
}

func TestTheAnswerNamesATraceThatIsCutShort(t *testing.T) {
	dir := simulation{ranks: 4, steps: 8, calls: allReduceOn(4)}.write(t)
	if err := os.Truncate(filepath.Join(dir, "3"), 1000); err != nil {
		t.Fatal(err)
	}
	if doc := analyzed(t, nil, dir); !strings.Contains(doc.Answer[len(doc.Answer)-1], "Calls of rank 3 are missing") {
		t.Errorf("got %q", doc.Answer)
	}
}

func TestAnEmptyFileAmongNamedOnesIsAMissingRank(t *testing.T) {
	dir := dumpsOf(t, "nccl", "all_reduce/all/1!", "all_reduce/all/1!", "none")
	write(t, dir, "trace_2", "")
	paths, _ := filepath.Glob(dir + "/trace_*")
	if doc := analyzed(t, nil, paths...); !slices.Equal(doc.Hang.Culprits, []int{2}) {
		t.Errorf("got %q", doc.Answer)
	}
	if _, err := (torchjob.Reader{Other: RefuseOther}).Read(paths[2:]); err == nil || !strings.Contains(err.Error(), "the file is empty") {
		t.Errorf("got %v", err)
	}
}
