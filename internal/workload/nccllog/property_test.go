package nccllog

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// A job has a communicator of all its GPUs, one for each host, and one for each local rank.
type job struct {
	logs [][]string       // the lines of each process
	want map[string]int64 // calls, by describe
}

func describe(r routine.Routine, count int64, datatype dtype.Type, ranks, nodes int, bytes int64) string {
	return fmt.Sprintf("%s of %d %s on %d ranks and %d nodes, %d bytes", r, count, datatype, ranks, nodes, bytes)
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func drawJob(t *rapid.T) job {
	minor := pick(t, "version", 4, 19, 20, 22, 23, 24, 30)
	hosts, perHost := rapid.IntRange(1, 3).Draw(t, "hosts"), pick(t, "GPUs", 1, 2, 4)
	perProcess := pick(t, "GPUs of a process", 1, perHost)
	j := job{logs: make([][]string, hosts*perHost/perProcess), want: map[string]int64{}}
	everyGPU := func(kind int, write func(gpu) string) (g gpu) {
		for i := range hosts * perHost {
			host, device := i/perHost, i%perHost
			// Containers give every host the same process IDs and addresses.
			g = gpu{host: fmt.Sprint("node", host), pid: 100 + device/perProcess, device: device, threadDevice: device / perProcess}
			g.comm, g.stream = uint64(0x7f00+16*device+kind), uint64(0x5500+16*device+kind)
			place := [][3]int{{i, hosts * perHost, hosts}, {device, perHost, 1}, {host, hosts, hosts}}[kind]
			g.rank, g.ranks, g.nodes = place[0], place[1], place[2]
			j.logs[i/perProcess] = slices.AppendSeq(j.logs[i/perProcess], strings.Lines(write(g)))
		}
		return g
	}
	for kind := range 3 {
		everyGPU(kind, func(g gpu) string { return g.init(minor) })
	}
	for range rapid.IntRange(1, 12).Draw(t, "calls") {
		name := pick(t, "routine", "AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce", "AlltoAll", "Gather", "Scatter", "SendRecv")
		count, datatype := pick[int64](t, "count", 1, 2, 4096, 1<<33+1), pick(t, "type", dtype.Types()...)
		times := rapid.IntRange(1, 3).Draw(t, "times")
		total := func(g gpu) int64 {
			if slices.Contains([]string{"AllGather", "ReduceScatter", "AlltoAll", "Gather", "Scatter"}, name) {
				return count * datatype.Size() * int64(g.ranks)
			}
			return count * datatype.Size()
		}
		g := everyGPU(pick(t, "communicator", 0, 1, 2), func(g gpu) string {
			lines := g.call(name, count, datatype)
			if name == "SendRecv" {
				lines = g.call("Send", count, datatype) + g.call("Recv", count, datatype)
			} else if g.rank == 0 && g.ranks > 1 {
				lines += g.tuning(minor, name, count*datatype.Size(), total(g))
			}
			return strings.Repeat(lines, times)
		})
		if minor < 20 {
			g.nodes = 0
		}
		r, _ := routine.Parse(name)
		j.want[describe(r, count, datatype, g.ranks, g.nodes, total(g))] += int64(times)
	}
	return j
}

// interleaved returns the job's lines as a launcher would print them.
func (j job) interleaved(t *rapid.T) string {
	prefix := pick(t, "launcher", "", "%2d: ", "[1,%d]<stdout>:", "[rank%d]:", "[%d] [2025-03-01 12:00:00] ", "%d: 12:00:00.25",
		"\x1b[36m(RayTrainWorker pid=%d, ip=192.0.2.1)\x1b[0m ")
	end := pick(t, "line end", "\n", "\r\n")
	var log strings.Builder
	for pending := slices.Clone(j.logs); len(pending) > 0; {
		i := rapid.IntRange(0, len(pending)-1).Draw(t, "process")
		log.WriteString(pick(t, "other output", "", "", "step 7: Count 3, 4 Bytes -> 2 Ranks on Dev 0\n", "\r 40%|####  | "))
		if prefix != "" {
			fmt.Fprintf(&log, prefix, i)
		}
		log.WriteString(strings.TrimSuffix(pending[i][0], "\n") + end)
		if pending[i] = pending[i][1:]; len(pending[i]) == 0 {
			pending = slices.Delete(pending, i, i+1)
		}
	}
	return log.String()
}

func calls(t *rapid.T, c conversion) map[string]int64 {
	file, err := c.pattern()
	if err != nil {
		t.Fatalf("%+v: %v", c, err)
	}
	found := map[string]int64{}
	for _, row := range file.Rows {
		found[describe(row.Routine, row.Count, row.Type, row.Ranks, row.Nodes, row.Bytes)] += *row.Calls
	}
	return found
}

func TestCallsAndBytesAreTheJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := drawJob(t)
		var files []string
		for _, lines := range j.logs {
			files = append(files, strings.Join(lines, ""))
		}
		files[0] = gzipped(files[0])
		for _, got := range []conversion{convert(j.interleaved(t)), convert(files...)} {
			if diff := cmp.Diff(j.want, calls(t, got)); diff != "" || len(got.Warnings) > 0 {
				t.Fatal(diff, got.Warnings)
			}
		}
	})
}

func TestATornLineCostsAtMostItsCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := drawJob(t)
		// Another host's process writes a line in the middle of one of the first process's.
		other := gpu{host: "login", pid: 7}.info("Connected all rings")
		lines := j.logs[0]
		i := rapid.IntRange(0, len(lines)-1).Filter(func(i int) bool { return strings.Contains(lines[i], "opCount") }).Draw(t, "line")
		at := rapid.IntRange(0, len(lines[i])).Draw(t, "tear")
		lines[i] = lines[i][:at] + other + lines[i][at:]
		// One call stays whole, since a log with none is refused.
		j.want[describe(routine.AllReduce, 8, dtype.Float32, 2, 0, 32)] = 1
		got := calls(t, convert(strings.Join(slices.Concat(j.logs...), "")+sum(first)))
		var lost int64
		for call, want := range j.want {
			if got[call] > want {
				t.Fatalf("%q: %s: got %d calls, want %d", lines[i], call, got[call], want)
			}
			lost += want - got[call]
			delete(got, call)
		}
		if lost > 1 || len(got) > 0 {
			t.Fatalf("%q: lost %d calls and invented %v", lines[i], lost, got)
		}
	})
}

func TestChunksDoNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := drawJob(t).interleaved(t)
		want := convert(log)
		// Blank lines bring the window's edge into the log.
		log = strings.Repeat("\n", max(windowSize-rapid.IntRange(0, len(log)).Draw(t, "edge"), 0)) + log
		if rapid.Bool().Draw(t, "gzip") {
			log = gzipped(log)
		}
		sizes := rapid.SliceOfN(rapid.IntRange(1, 5000), 1, 5).Draw(t, "sizes")
		var chunks []io.Reader
		for i := 0; log != ""; i++ {
			n := min(sizes[i%len(sizes)], len(log))
			chunks, log = append(chunks, strings.NewReader(log[:n])), log[n:]
		}
		if diff := cmp.Diff(want, NewTally().convert(iotest.DataErrReader(io.MultiReader(chunks...)))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, c := range logCases {
		log := strings.Join(c.logs, "")
		f.Add(log[max(len(log)-2000, 0):])
	}
	f.Fuzz(func(t *testing.T, log string) {
		got := convert(log)
		if diff := cmp.Diff(got, NewTally().convert(iotest.OneByteReader(strings.NewReader(log)))); diff != "" {
			t.Fatal(diff)
		}
		if got.Error != "" {
			return
		}
		file, err := got.pattern()
		if err != nil {
			t.Fatalf("%s: %v", got.CSV, err)
		}
		for _, row := range file.Rows {
			if row.Calls == nil || row.HasCount && row.Ranks > 0 && row.Bytes != 0 &&
				row.Bytes != row.Count*row.Type.Size()*row.Routine.Blocks(row.Ranks) {
				t.Fatalf("no calls, or bytes that are not the total: %v", row.Cells)
			}
		}
	})
}
