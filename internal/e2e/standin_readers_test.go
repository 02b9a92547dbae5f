package e2e

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// as calls gocomm through a link.
func (l launch) as(t *testing.T, name string) launch {
	t.Helper()
	l.program = filepath.Join(t.TempDir(), name)
	if err := os.Symlink(gocomm, l.program); err != nil {
		t.Fatal(err)
	}
	return l
}

func allReducePerf(t *testing.T, ranks int, args string, env ...string) launch {
	t.Helper()
	return onGPU(ranks, args, env...).as(t, "all_reduce_perf")
}

// merged sends each rank's stderr into the table, as scripts do.
func (l launch) merged() launch { return l.with("exec 2>&1") }

func (o outcome) number(text string) float64 {
	o.t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		o.fatalf("%q is not a number", text)
	}
	return value
}

// rows returns the fields of every line that is not a comment, and requires so many of 13 fields.
func (o outcome) rows(want int) (rows [][]string) {
	o.t.Helper()
	for line := range strings.Lines(o.stdout) {
		if fields := strings.Fields(line); len(fields) > 0 && line[0] != '#' {
			if rows = append(rows, fields); len(fields) != 13 {
				o.fatalf("%q has %d fields", line, len(fields))
			}
		}
	}
	if len(rows) != want {
		o.fatalf("%d rows, want %d", len(rows), want)
	}
	return rows
}

// shows requires a pattern on stdout, and returns the first group of each match.
func (o outcome) shows(pattern string) (groups []string) {
	o.t.Helper()
	for _, match := range regexp.MustCompile(`(?m)`+pattern).FindAllStringSubmatch(o.stdout, -1) {
		groups = append(groups, match[min(1, len(match)-1)])
	}
	if groups == nil {
		o.fatalf("nothing matches %q", pattern)
	}
	return groups
}

func column(rows [][]string, field int) string {
	var cells []string
	for _, row := range rows {
		cells = append(cells, row[field])
	}
	return strings.Join(cells, " ")
}

// azureReads returns the bandwidth that Azure's node health check takes, unless it sees a failure.
func azureReads(o outcome) (busBW float64, passes bool) {
	for line := range strings.Lines(o.stdout) {
		if strings.Contains(line, "FAILED") {
			break
		}
		if strings.Contains(line, "bandwidth") {
			return o.number(strings.Fields(line)[5]), o.code == 0
		}
	}
	return 0, false
}

func TestAzuresHealthCheckReadsTheStandIn(t *testing.T) {
	t.Parallel()
	const args = "-b 1M -f 2 -g 1 -e 1M -c 1"
	o := allReducePerf(t, 2, args).merged().run(t)
	row := o.rows(1)[0]
	if busBW, passes := azureReads(o); !passes || math.Abs(busBW-(o.number(row[7])+o.number(row[11]))/2) > 0.0051 {
		o.fatalf("read %v, passing: %v; want the mean of both placements", busBW, passes)
	}
	o = allReducePerf(t, 3, args+" -n 1", "SIM_FAULT=wrong").run(t).fails(7, "wrong data in allreduce")
	o.shows(`^# Out of bounds values : 2 FAILED$`)
	o.code = 0
	if _, passes := azureReads(o); passes || o.rows(1)[0][12] != "1" {
		o.fatalf("the text of a run with wrong data passes")
	}
}

func TestSuperBenchReadsTheStandIn(t *testing.T) {
	t.Parallel()
	o := onGPU(0, "-b 8 -e 128 -f 2 -g 2 -c 0 -n 3 -w 5 -G 0 -d half").as(t, "all_gather_perf").merged().run(t).succeeds()
	body := o.stdout[strings.LastIndex(o.stdout, "out-of-place"):strings.LastIndex(o.stdout, "Out of bounds values")]
	var names []string
	var sizes []float64
	for _, line := range strings.Split(body, "\n")[1:] {
		fields := strings.Fields(strings.TrimLeft(line, " #"))
		fromRight := func(name string) string { return fields[len(fields)-len(names)+slices.Index(names, name)] }
		switch {
		case names == nil:
			names = fields
		case len(fields) > 0 && fields[0][0] >= '0' && fields[0][0] <= '9':
			sizes = append(sizes, o.number(fromRight("size")))
			if o.number(fromRight("time")) <= 0 || o.number(fromRight("busbw")) > o.number(fromRight("algbw")) || fromRight("#wrong") != "N/A" {
				o.fatalf("bad row %q", line)
			}
		}
	}
	if !slices.Equal(sizes, []float64{0, 0, 32, 64, 128}) {
		o.fatalf("read the sizes %v", sizes)
	}
}

func TestCloudAIReadsTheStandIn(t *testing.T) {
	t.Parallel()
	const args = "--nthreads 1 --ngpus 1 --minbytes 1K --maxbytes 4K --stepbytes 1M --op sum --datatype float --root 0 --iters 2 " +
		"--warmup_iters 5 --agg_iters 1 --average 1 --parallel_init 0 --check 1 --blocking 0 --cudagraph 0 --stepfactor 2"
	for name, want := range map[string]string{
		"all_reduce": "256 sum -1 0", "all_gather": "128 none -1 0", "reduce_scatter": "128 sum -1 0",
		"broadcast": "256 none 0 0", "reduce": "256 sum 0 0", "alltoall": "128 none -1 N/A",
		"gather": "128 none 0 0", "scatter": "128 none 0 0", "sendrecv": "256 sum -1 N/A",
	} {
		o := onGPU(2, args).as(t, name+"_perf_mpi").merged().run(t).succeeds()
		rows := o.rows(3)
		if r := rows[0]; strings.Join([]string{r[1], r[3], r[4], r[12]}, " ") != want || column(rows, 0) != "1024 2048 4096" || column(rows, 8) != "0 0 0" {
			o.fatalf("%s: want count, redop, root and #wrong to be %s", name, want)
		}
		for _, field := range []int{5, 6, 7, 9, 10, 11} {
			o.number(rows[0][field])
		}
		o.shows(`^# Collective test starting: ` + name + `_perf_mpi$`)
		o.shows(`^# Out of bounds values : 0 OK\n# Avg bus bandwidth    : \S+ $`)
		if devices := o.shows(`^#  Rank .* on +\S+ device +(\d+) \[0000:1\d:00\] simulated$`); !slices.Equal(devices, []string{"0", "1"}) {
			o.fatalf("devices %v", devices)
		}
	}
}

func TestGoogleAndAWSReadTheStandIn(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		o := on(3, "-b 8 -e 1M -f 512 -g 1 -c 1 -n 100").as(t, "all_reduce_perf").merged().run(t).succeeds()
		o.shows(`^# Avg bus bandwidth`)
		for _, row := range o.rows(2) {
			want := o.number(row[0]) / o.number(row[9]) / 1e3 * 4 / 3
			if row[2] != "float" || math.Abs(o.number(row[11])-want) > 0.0051+want*0.0051/o.number(row[9]) {
				o.fatalf("%s: want the type float, and %v in field 12", name, want)
			}
		}
	}
}

func TestROCmsParserReadsTheStandIn(t *testing.T) {
	t.Parallel()
	o := allReducePerf(t, 0, "-b4K -e4K -g1").merged().run(t).succeeds()
	lines := strings.Split(o.stdout, "\n")
	names := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "busbw") })
	if row := strings.Fields(lines[names+2]); !slices.Equal(row, o.rows(1)[0]) || row[0] != "4096" {
		o.fatalf("the row is not two lines below the names")
	}
}

func TestNebiusEndlessRunGoesOnUntilKilled(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "run.json")
	p := allReducePerf(t, 0, "-b 1 -e 1 -g 1 -N 0 -J "+path).start(t)
	p.await("rows to be dropped", func() bool {
		_, err := os.Stat(path)
		return err == nil && len(readStandInJSON(t, path).Results) == 1000
	})
	if err := p.Cancel(); err != nil {
		t.Fatal(err)
	}
	o := p.wait()
	if saved := readStandInJSON(t, path); o.code != 143 || strings.Contains(o.stdout, "Out of bounds") || len(saved.Results) != 1000 || saved.Average != nil {
		t.Errorf("exit code %d, and %d rows saved; want 143, the last 1000, and no footer", o.code, len(saved.Results))
	}
	o.shows(`^ +0 +0 +float +sum +-1 `)
}

func TestTheStandInsLayoutIsNCCLTestsOnSharedData(t *testing.T) {
	t.Parallel()
	theirs, err := os.ReadFile(filepath.Join(root, "../shared/data/nccl-tests/2026_8xh100_five_collectives.txt"))
	if err != nil {
		t.Skip("needs ../shared/data/nccl-tests")
	}
	o := allReducePerf(t, 2, "-b 4K -e 4K -d double").run(t).succeeds()
	for _, shape := range []string{
		`# nccl-tests version \d+\.\d+\.\d+ nccl-headers=\d+ nccl-library=\d+\n# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1 minBytes \d+ `,
		`#\n# Using devices\n#  Rank  0 Group  0 Pid [ \d]{6,} on .+ device  0 \[0000:..:00\] \w`,
		`\n[ \d]{12}  [ \d]{12}    double     sum      -1(  [ \d.]{7}  [ \d.]{6}  [ \d.]{6}       0){2}\n`,
		`# Out of bounds values : 0 OK\n# Avg bus bandwidth    : [\d.e-]+ \n#\n# Collective test concluded: all_reduce_perf\n#\n\n`,
		regexp.QuoteMeta(regexp.MustCompile(`#\n.*out-of-place.*\n.*\n.*\n`).FindString(string(theirs))),
	} {
		if o.shows(shape); !regexp.MustCompile(shape).Match(theirs) {
			t.Errorf("the real log does not match %q", shape)
		}
	}
}
