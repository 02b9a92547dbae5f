package perflog

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

// job is a made-up run, printed as nccl-tests did in some year.
type job struct {
	year    int // 2018, 2020, 2021 (from June), 2023 or 2026
	routine routine.Routine
	ranks   int
	check   bool
	perIter bool
}

func (j job) host(rank int) string { return fmt.Sprintf("10-gpu%d", rank/4) }

func (j job) columns() (op, root bool) {
	return j.year > 2022 || j.routine.Reduces() || j.routine == routine.AllToAll, j.year > 2022 || j.routine.Rooted()
}

func (j job) head() (lines []string) {
	if j.year == 2026 {
		lines = []string{"# nccl-tests version 2.19.6 nccl-headers=23004 nccl-library=23004", "# Collective test starting: " + j.routine.String() + "_perf"}
	}
	lines = append(lines, fmt.Sprintf("# nThread 1 nGpus 1 minBytes 8 maxBytes 9 step: 2(factor) warmup iters: 5 iters: 20 validation: %d",
		map[bool]int{true: 1}[j.check]))
	for rank := range j.ranks {
		process := map[int]string{2018: "", 2020: "Pid 7 ", 2021: "Pid 7 ", 2023: "Group  0 Pid 7 ", 2026: "Group  0 Pid 7 "}[j.year]
		lines = append(lines, fmt.Sprintf("#  Rank %2d %son %10s device %2d [0x1b] Some GPU", rank, process, j.host(rank), rank%4))
	}
	names, half := "#  size  count      type", "  time  algbw  busbw  error"
	switch {
	case j.year == 2018:
		names, half = "#  bytes  N    type", "  time  algbw  busbw  res"
	case j.year == 2020:
		names = "#  size  count    type"
	case j.perIter:
		half = "  time  algbw  busbw  #wrong  i_min  i_max  i_p99  i_cv%"
	case j.year > 2022:
		half = "  time  algbw  busbw  #wrong"
	}
	op, root := j.columns()
	return append(lines, names+map[bool]string{true: "  redop"}[op]+map[bool]string{true: "  root"}[root]+half+half)
}

// rows returns each line's three pieces, and what they should read as.
func (j job) rows() (lines [][3]string, want []results.Row) {
	for _, count := range []int64{16, 1 << 16, 1 << 24} {
		row := results.Row{Routine: j.routine.String(), DType: "float16", Count: count, Bytes: 2 * count * j.routine.Blocks(j.ranks), GroupSize: j.ranks}
		opName, rootNumber := "none", -1
		switch {
		case j.routine.Reduces():
			opName, row.Op = "sum", results.Some("sum")
		case j.routine == routine.SendRecv:
			opName = "sum"
		case j.year < 2022:
			opName = ""
		}
		if j.routine.Rooted() {
			rootNumber, row.Root = 1, results.Some(1)
		}
		pieces := [3]string{fmt.Sprintf("%12d  %12d  %8s", row.Bytes, count, "half")}
		op, root := j.columns()
		pieces[0] += map[bool]string{true: fmt.Sprintf("  %6s", opName)}[op] + map[bool]string{true: fmt.Sprintf("  %6d", rootNumber)}[root]
		for i, placement := range placements {
			row.Placement, row.Time = placement, math.Round(float64(20+i)+float64(row.Bytes)/1e5)
			pieces[i+1] = j.half(&row)
			want = append(want, row)
		}
		lines = append(lines, pieces)
	}
	return lines, want
}

func (j job) half(row *results.Row) string {
	alg := float64(row.Bytes) / row.Time / 1e3
	bus := alg * j.routine.BusFactor(j.ranks)
	if j.year == 2018 && (j.routine == routine.AllGather || j.routine == routine.ReduceScatter) {
		alg = bus
	}
	row.AlgBW, row.BusBW, row.Wrong = results.Some(math.Round(alg*100)/100), results.Some(math.Round(bus*100)/100), nil
	time, errors := fmt.Sprintf("%.1f", row.Time), "N/A"
	if j.year == 2018 {
		time = fmt.Sprintf("%.3f", row.Time/1e3)
	} else if row.Time > 1000 {
		time = fmt.Sprintf("%.0f", row.Time)
	}
	if j.check && (row.Placement == results.OutOfPlace || j.routine.HasInPlace()) {
		if errors = "2e-07"; j.year > 2022 {
			errors, row.Wrong = "0", new(int64)
		}
	}
	return fmt.Sprintf("  %7s  %6.2f  %6.2f  %5s", time, *row.AlgBW, *row.BusBW, errors) + map[bool]string{true: "  1.00  2.00  2.00  3.10"}[j.perIter]
}

const footer = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 12.5\n"

func (j job) log() string {
	lines, _ := j.rows()
	text := strings.Join(j.head(), "\n") + "\n"
	for _, pieces := range lines {
		text += strings.Join(pieces[:], "") + "\n"
	}
	return text + footer
}

func anyJob(t *rapid.T) job {
	j := job{year: rapid.SampledFrom([]int{2018, 2020, 2021, 2023, 2026}).Draw(t, "year"), ranks: rapid.IntRange(2, 12).Draw(t, "ranks")}
	programs := map[int]int{2018: 5, 2020: 6, 2021: 9, 2023: 9, 2026: 9}[j.year]
	j.routine, j.check = rapid.SampledFrom(routine.All()[:programs]).Draw(t, "routine"), rapid.Bool().Draw(t, "check")
	j.perIter = j.year == 2026 && rapid.Bool().Draw(t, "perIter")
	return j
}

type failer interface{ Fatalf(string, ...any) }

func mustRead(t failer, text string, runs int) []results.Document {
	docs, err := ReadText(strings.NewReader(text))
	if err != nil || len(docs) != runs {
		t.Fatalf("got %d runs and %v from\n%s", len(docs), err, text)
	}
	return docs
}

// requireJob accepts a run that asks for its routine, as long as the right one is on offer.
func requireJob(t failer, j job, doc results.Document, text string, ignored ...string) {
	if Unnamed(&doc) {
		if fits := doc.Source.Fits; len(fits) < 2 {
			t.Fatalf("%v fit\n%s", fits, text)
		} else if _, err := Name(&doc, []string{j.routine.String()}); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	_, want := j.rows()
	ignored = append(ignored, "Timer", "Statistic", "Calls", "GroupNodes")
	if diff := cmp.Diff(want, doc.Results, cmpopts.IgnoreFields(results.Row{}, ignored...)); diff != "" || doc.Source.Unread != 0 || !doc.Complete {
		t.Fatalf("%s%v\n%s", diff, doc.Warnings, text)
	}
}

func TestAnyYearReadsThroughAnyLauncherAndInterruption(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SampledFrom([]string{"", "[1,0]<stdout>:", " 0: ", "[0] ", "2025-01-02T03:04:05.678Z ", "pod/launcher | ", "\x1b[32m", "> "}).Draw(t, "prefix")
		jobs := rapid.SliceOfN(rapid.Custom(anyJob), 1, 3).Draw(t, "jobs")
		var text string
		for _, j := range jobs {
			message := j.host(1) + ":41:42 [0] NCCL INFO AllReduce: opCount 0 count 16 datatype 7 time 49.67\n"
			interruption := rapid.SampledFrom([]string{"", "", message, message + message, "\n" + message})
			text += strings.Join(j.head(), "\n") + "\n"
			lines, _ := j.rows()
			for _, p := range lines {
				text += p[0] + interruption.Draw(t, "first") + p[1] + interruption.Draw(t, "second") + p[2] + interruption.Draw(t, "last") + "\n"
			}
			text += footer
		}
		text = prefix + strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "newline")+prefix)
		for i, doc := range mustRead(t, text, len(jobs)) {
			if requireJob(t, jobs[i], doc, text); doc.Nodes != (jobs[i].ranks+3)/4 {
				t.Fatalf("%d hosts in\n%s", doc.Nodes, text)
			}
		}
	})
}

func TestAPastedTailReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := anyJob(t)
		text := strings.Join(strings.SplitAfter(j.log(), "\n")[len(j.head())-rapid.IntRange(0, 1).Draw(t, "header"):], "")
		doc := mustRead(t, text, 1)[0]
		if size := doc.Results[0].GroupSize; size != j.ranks && (size != 0 || j.routine.Blocks(2) > 1) {
			t.Fatalf("%d ranks from\n%s", size, text)
		}
		requireJob(t, j, doc, text, "GroupSize")
	})
}

func TestALogCutAnywhereGivesNoWrongFigure(t *testing.T) {
	j := job{year: 2023, routine: routine.AllReduce, ranks: 8, check: true}
	_, want := j.rows()
	for text, end := j.log(), 0; end < len(text)-len(footer); end++ {
		docs, err := ReadText(strings.NewReader(text[:end]))
		for _, doc := range docs {
			for i, row := range doc.Results {
				if row.Time != want[i].Time || *row.BusBW != *want[i].BusBW {
					t.Fatalf("row %d is %+v from\n%s", i, row, text[:end])
				}
			}
		}
		if err != nil || len(docs) > 1 || len(docs) == 1 && docs[0].Complete {
			t.Fatalf("%v and %+v from\n%s", err, docs, text[:end])
		}
	}
}

func TestTheFiguresSettleWhatTheyCan(t *testing.T) {
	for _, c := range []struct {
		job
		before, want string
	}{
		{job{2023, routine.AllReduce, 2, true, false}, "", "allreduce"},
		{job{2023, routine.SendRecv, 2, true, false}, "", "sendrecv"},
		{job{2023, routine.AllReduce, 2, false, false}, "", "allreduce or sendrecv"},
		{job{2023, routine.AllGather, 8, true, false}, "", "allgather"},
		{job{2023, routine.AllToAll, 8, true, false}, "", "alltoall"},
		{job{2023, routine.AllToAll, 8, false, false}, "", "allgather or alltoall"},
		{job{2023, routine.AllToAll, 8, false, false}, "+ mpirun build/alltoall_perf -c 0\n", "alltoall"},
		{job{2023, routine.AllToAll, 8, false, false}, "all_gather_perf alltoall_perf\n", "allgather or alltoall"},
		{job{2023, routine.Scatter, 8, true, false}, "", "gather or scatter"},
		{job{2023, routine.Broadcast, 8, true, false}, "", "broadcast"},
		{job{2020, routine.Reduce, 8, false, false}, "", "reduce"},
		{job{2018, routine.AllGather, 8, false, false}, "", "allgather"},
		{job{2018, routine.ReduceScatter, 8, false, false}, "", "reducescatter"},
	} {
		doc := mustRead(t, c.before+c.log(), 1)[0]
		if got := doc.Results[0].Routine + strings.Join(doc.Source.Fits, " or "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

const modernHeader = "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"

func TestADamagedRowIsCountedAndNeverMisread(t *testing.T) {
	const good = "  2048  512  float  sum  -1  10.00  0.20  0.36  0  10.00  0.20  0.36  0\n"
	for row, halvesLeft := range map[string]int{
		"  1024  256  float  sum  -1":                                             0,
		"  1024  256  float  sum  -1h1: Test NCCL failure common.cu:1 'oops'":     0,
		"  1024  256  float  sum  -1  1x.00  0.10  0.18  0  10.00  0.10  0.18  0": 0,
		"  1024  256  float  sum  -1  0.10  0.18  0  105146  0.10  0.18  0":       0,
		"  1024  256  float  sum  105146  0.10  0.18  0  105146  0.10  0.18  0":   0,
		"  10?4  256  float  sum  -1  10.00  0.10  0.18  0  10.00  0.10  0.18  0": 0,
		"  1024  256  float  sum  -1  nan  nan  nan  0  nan  nan  nan  0":         0,
		"  1024  256  float  sum  -1  10.00  0.10  0.18  0":                       1,
		"  1024  256  float  sum  -1  10.00  0.10  0.18  0  10.00  0.1":           1,
		"  1024  256  float  sum  -1  10.00  0.10  0.18  0  ???  0.10  0.18  0":   1,
	} {
		doc := mustRead(t, modernHeader+good+row+"\n"+good+footer, 1)[0]
		if len(doc.Results) != 4+halvesLeft || doc.Source.Unread != 1 || !strings.Contains(doc.Warnings[0], "1 row could not be read in full, the first on line 3") {
			t.Errorf("%q: %d results and %q", row, len(doc.Results), doc.Warnings)
		}
	}
}

func TestWhatOptionsAndForksChange(t *testing.T) {
	for text, want := range map[string]string{
		"1048576  262144  float  sum  -1  100.00  10.49  18.35  3  1.6e+07  0.00  0.00  1.2e+06  2025-10-28 10:00:00":                                "100/3 1.6e+07/1200000",
		modernHeader + "1048576  262144  fp8_e4m3  mulsum  -1  100.00  10.49  18.35  0  50.00  20.97  36.70  0  RING  SIMPLE  56":                    "100/0 50/0",
		"1048576  262144  float  sum  -1[1,0]<stdout>:  100.00  10.49  18.35  0[1,0]<stdout>:  50.00  20.97  36.70  0":                               "100/0 50/0",
		"1048576 262144 float sum -1other:1:2 [0] NCCL INFO x\n 100.00 10.49 18.35 0other:1:2 [0] NCCL INFO x\n 50.00 1.00 1.75 0":                   "100/0 50/0",
		"h:1:2 [0] NCCL INFO Chann     1048576  262144  float  sum  -1  100.00  10.49  18.35  0  50.00  20.97  36.70  0":                             "100/0 50/0",
		"| 1048576 | 262144 | float | sum | -1 | 100.00 | 10.49 | 18.35 | 0 | 50.00 | 20.97 | 36.70 | 0 |":                                           "100/0 50/0",
		"1048576  262144  float  sum  100.00  10.49  18.35  2e-01*  50.00  20.97  36.70  2e-07":                                                      "100/- 50/-",
		modernHeader + "1048576  262144  float  sum  -1  N/A  N/A  N/A  N/A  50.00  20.97  36.70  0":                                                 "50/0",
		strings.ReplaceAll(modernHeader, " time", " cputime") + "1000000  250000  float  sum  -1  3.00  10.00  17.50  0  3.00  20.00  35.00  0":      "100/0 50/0",
		strings.ReplaceAll(modernHeader, "busbw", "busbw copybw") + "1048576 262144 float sum -1 100.00 10.49 18.35 7.00 1 50.00 20.97 36.70 7.00 2": "100/1 50/2",
	} {
		doc := mustRead(t, text, 1)[0]
		var got []string
		for _, row := range doc.Results {
			wrong := "-"
			if row.Wrong != nil {
				wrong = fmt.Sprint(*row.Wrong)
			}
			got = append(got, fmt.Sprintf("%g/%s", row.Time, wrong))
		}
		if strings.Join(got, " ") != want || doc.Source.Unread != 0 {
			t.Errorf("%s\ngot %s and %q", text, got, doc.Warnings)
		}
	}
}

func TestGroupsAndSettings(t *testing.T) {
	text := job{year: 2023, routine: routine.AllGather, ranks: 2, check: true}.log()
	text = strings.Replace(text, "#  Rank  1 Group  0 Pid 7 on    10-gpu0", `#  Rank  1 Group  1 Pid 7 on 10-gpu0 device 1 [0x1] Some GPU
#  Rank  3 Group  1 Pid 7 on b device 1 [0x1] Some GPU
NCCL version 2.21.5+cuda12.4
b:1:2 [0] NCCL INFO NCCL_ALGO set by environment to Tree
#  Rank  2 Group  0 Pid 7 on b`, 1)
	doc := mustRead(t, text, 1)[0]
	if row := doc.Results[0]; doc.Ranks != 4 || doc.Nodes != 2 || row.GroupSize != 2 || row.GroupNodes != 2 || *row.Algo != "Tree" || doc.Versions.NCCL != "2.21.5" {
		t.Errorf("%+v", doc)
	}
}
