package perflog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

// linesOn returns the output of a job whose hosts are named after it.
func (j job) linesOn(name string) []string {
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(j.log(), "10-gpu", name+"-"), "\n"), "\n")
}

// shuffled merges lists of lines, keeping the order within each.
func shuffled(t *rapid.T, lists [][]string) (merged []string) {
	for lists = slices.Clone(lists); len(lists) > 0; {
		i := rapid.IntRange(0, len(lists)-1).Draw(t, "writer")
		merged, lists[i] = append(merged, lists[i][0]), lists[i][1:]
		lists = slices.DeleteFunc(lists, func(list []string) bool { return len(list) == 0 })
	}
	return merged
}

var (
	jobPrefixes = []string{"n%d: ", "%2d: ", "[1,%d]<stdout>:", "[prterun-n-9@1,%d]<stdout>: ", "[%d] ", "[pod/nccl-%d/main] ", "test-%d  | ", "logs/%d.log:", "n%d\t"}
	timestamps  = []string{"", "2025-04-09T11:20:%02d.123456789Z ", "Wed Apr  9 11:20:%02d 2025 ", "Apr 09 11:20:%02d ", "[11:20:%02d] ", "17123456%02d.123456 "}
)

func TestJobsInOneStreamAreToldApartByTheirPrefixes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix, stamp := rapid.SampledFrom(jobPrefixes).Draw(t, "prefix"), rapid.SampledFrom(timestamps).Draw(t, "timestamp")
		stamp = strings.Replace(stamp, "2025 ", "2025: ", 1)
		stampFirst, year := rapid.Bool().Draw(t, "timestamp first"), anyJob(t).year
		jobs, lists := map[string]job{}, [][]string{}
		for _, id := range []int{1, 10, 11}[:rapid.IntRange(2, 3).Draw(t, "jobs")] {
			j := job{year: year, routine: rapid.SampledFrom(routine.All()[:5]).Draw(t, "routine"), ranks: rapid.IntRange(2, 6).Draw(t, "ranks"), check: true}
			name := fmt.Sprint("h", id)
			lines := j.linesOn(name)
			for i := range lines {
				parts := []string{fmt.Sprintf(prefix, id), strings.Replace(stamp, "%02d", fmt.Sprintf("%02d", i), 1)}
				if stampFirst {
					slices.Reverse(parts)
				}
				lines[i] = parts[0] + parts[1] + lines[i]
			}
			jobs[name+"-0"], lists = j, append(lists, lines)
		}
		text := strings.Join(shuffled(t, lists), "\n")
		for _, doc := range mustRead(t, text, len(jobs)) {
			requireJob(t, jobs[doc.Hosts[0].Name], doc, text)
			delete(jobs, doc.Hosts[0].Name)
		}
	})
}

func TestAPrefixThatChangesOnEachLineIsOneJob(t *testing.T) {
	j := job{year: 2026, routine: routine.AllReduce, ranks: 8, check: true}
	for _, format := range []string{"%6d\t", "%d:", "[%4d.123] ", "+%dms "} {
		var text string
		for i, line := range slices.Concat(j.linesOn("a"), j.linesOn("b")) {
			text += fmt.Sprintf(format, i) + line + "\n"
		}
		for _, doc := range mustRead(t, text, 2) {
			requireJob(t, j, doc, text)
		}
	}
}

func TestTimestampsBetweenThePiecesOfARow(t *testing.T) {
	j := job{year: 2023, routine: routine.AllReduce, ranks: 2, check: true}
	for _, stamp := range []string{"Wed Apr  9 11:20:31 2025<stdout>:", "Wed Apr 19 11:20:31 2025[1,0]<stdout>:"} {
		text := stamp + strings.Join(j.head(), "\n"+stamp) + "\n"
		rows, _ := j.rows()
		for _, pieces := range rows {
			text += stamp + strings.Join(pieces[:], stamp) + "\n"
		}
		requireJob(t, j, mustRead(t, text+footer, 1)[0], text)
	}
}

// sweepOn returns the output of one host, in the pieces that it prints at once.
func sweepOn(host string, slowdown float64, cycles int) []string {
	pieces := []string{
		"# nThread 1 nGpus 2 minBytes 8 maxBytes 9 step: 2(factor) warmup iters: 5 iters: 20 validation: 1",
		fmt.Sprintf("#  Rank 0 Group 0 Pid 7 on %s device 0 [0x1] GPU\n#  Rank 1 Group 0 Pid 7 on %[1]s device 1 [0x2] GPU", host),
		strings.TrimSpace(modernHeader),
	}
	for range cycles {
		for _, mb := range []float64{1, 2, 4} {
			half := fmt.Sprintf("  %.1f  %.2f  %.2[2]f  0", 100*mb*slowdown, 10/slowdown)
			pieces = append(pieces, fmt.Sprintf("%.0f  %.0f  float  sum  -1", mb*1e6, mb*1e6/4)+half+half)
		}
	}
	return append(pieces, strings.TrimSpace(footer))
}

func outline(docs []results.Document) (lines []string) {
	for _, doc := range docs {
		var hosts []string
		for _, host := range doc.Hosts {
			hosts = append(hosts, host.Name)
		}
		speeds := map[float64]int{}
		for _, row := range doc.Results {
			speeds[*row.BusBW]++
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(hosts, doc.Complete, speeds, doc.Source.Job+doc.Error)))
	}
	return lines
}

func TestJobsWithNoPrefixKeepASlowOneApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(shuffled(t, [][]string{sweepOn("a", 1, 1), sweepOn("b", 4, 1), sweepOn("c", 1, 1)}), "\n")
		var got []string
		for _, doc := range mustRead(t, text, 3) {
			speed := *doc.Results[0].BusBW
			got = append(got, fmt.Sprint(doc.Complete, doc.Ranks, len(doc.Results), speed))
			if len(doc.Hosts) > 0 && (doc.Hosts[0].Name == "b") != (speed < 10) {
				t.Fatalf("%s is given %g GB/s in\n%s", doc.Hosts[0].Name, speed, text)
			}
		}
		if slices.Sort(got); !slices.Equal(got, []string{"true 2 6 10", "true 2 6 10", "true 2 6 2.5"}) {
			t.Fatalf("%q from\n%s", got, text)
		}
	})
}

func TestCrashesAndCycles(t *testing.T) {
	a, b := sweepOn("a", 1, 1), sweepOn("b", 4, 2)
	labeled := func(label string, pieces []string) []string {
		return []string{label + strings.ReplaceAll(strings.Join(pieces, "\n"), "\n", "\n"+label)}
	}
	const failure = "c: Test CUDA failure common.cu:1 'no device'"
	for name, c := range map[string]struct{ pieces, want []string }{
		"a soak after a crash": {slices.Concat(a[:4], b), []string{"[a] false map[10:2]", "[b] true map[2.5:12]"}},
		"a crash in set-up":    {slices.Concat(a[:1], b), []string{"[] false map[]", "[b] true map[2.5:12]"}},
		"a footer repeated by a script": {
			slices.Concat(a[:4], sweepOn("b", 1, 1), a[6:]), []string{"[] true map[10:6] job 1 of 2 among a, b", "[] false map[10:2] job 2 of 2 among a, b"},
		},
		"a host that fails before its header": {
			slices.Concat(labeled("0: ", a[:4]), []string{"2: " + failure}, labeled("0: ", a[4:])),
			[]string{"[a] true map[10:6]", "[c] false map[] Test CUDA failure common.cu:1 'no device'"},
		},
		"a failure under another rank's prefix": {
			slices.Concat(labeled("0: ", sweepOn("c", 1, 1)[:4]), labeled("2: ", b[:4]), []string{"1: " + failure}, labeled("2: ", b[4:])),
			[]string{"[c] false map[10:2] Test CUDA failure common.cu:1 'no device'", "[b] true map[2.5:12]"},
		},
		"tails": {slices.Concat(labeled("n1: ", a[2:]), labeled("n2: ", b[2:])), []string{"[] true map[10:6] n1", "[] true map[2.5:12] n2"}},
	} {
		text := strings.Join(c.pieces, "\n")
		if got := outline(mustRead(t, text, len(c.want))); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"more than 50000 runs": strings.Repeat("# Collective test starting: x\n", maxRuns+1),
		"different jobs write at once from line 1": "# Collective test starting: gather_perf\n# Collective test starting: scatter_perf\n" +
			strings.Join(slices.Concat(sweepOn("a", 1, 1)[:2], sweepOn("b", 1, 1)[:3], sweepOn("a", 1, 1)[2:]), "\n"),
	} {
		if _, err := ReadText(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := ReadJSON([]byte(strings.Repeat("{}", maxRuns+1))); err == nil || !strings.Contains(err.Error(), "more than 50000 runs") {
		t.Errorf("got %v from JSON", err)
	}
}
