package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

const pairsCSV = `host_a,host_b,busbw_gb_s
n1,n2,181.5
n1,n3,120.0
n1,n4,180.1
n1,n5,
n2,n3,118.7
n2,n4,179.0
n2,n5,182.2
n3,n4,121.3
n3,n5,119.9
n4,n5,180.6
n5,n5,480
`

func checkFrom(t *testing.T, text, args string) outcome {
	t.Helper()
	return launch{args: "check " + args + " --from " + writeFile(t, filepath.Join(t.TempDir(), "saved"), text)}.run(t)
}

func TestCheckJudgesACSVOfPairs(t *testing.T) {
	t.Parallel()
	table := checkFrom(t, pairsCSV, "").fails(7, "unhealthy; suspects: n3$").stdout
	if manual := string(readFile(t, root+"/docs/check.md")); !strings.Contains(manual, strings.ReplaceAll("\n"+strings.TrimSpace(table), "\n", "\n    ")) {
		t.Errorf("the manual does not show:\n%s", table)
	}
	finds(t, checkFrom(t, pairsCSV, "--format json --tolerance 40").concludes(7, ""), "many-bad-links", "1 of 10 pairs")
	noFailure := strings.Replace(pairsCSV, "n1,n5,\n", "", 1)
	checkFrom(t, noFailure, "--format json --tolerance 40").concludes(0, "")
	finds(t, checkFrom(t, noFailure, "--format json --tolerance 40 --min-busbw 200").concludes(7, ""), "below-min-busbw", "between good hosts")

	long := strings.Repeat("rack-", 12) + `"\`
	metrics := filepath.Join(t.TempDir(), "check.prom")
	checkFrom(t, strings.ReplaceAll(pairsCSV, "n3", long), "--format json --output "+metrics).concludes(7, "")
	if text := string(readFile(t, metrics)); !strings.Contains(text, `rack-\"\\"} 1`+"\n") {
		t.Errorf("the suspect's name is not escaped in:\n%s", text)
	}
}

func TestCheckComparesWithABaseline(t *testing.T) {
	t.Parallel()
	against := func(baseline, saved string) outcome {
		return checkFrom(t, saved, "--format json --baseline "+writeFile(t, filepath.Join(t.TempDir(), "baseline"), baseline))
	}
	pair := func(busBW string) string { return "host_a,host_b,busbw_gb_s\na,b," + busBW }
	against(pair("100"), pair("95")).concludes(0, "")
	finds(t, against(pair("100"), pair("80")).concludes(7, ""), "below-baseline", "20% below")
	against(pair("fast"), pair("80")).fails(2, `line 2, column "busbw_gb_s"`)

	const job = `{"schema": 1, "kind": "check", "backend": "nccl", "hosts": [{"name": "a"}], "job": [{"ranks": 8, "nodes": 1, "bytes": 900, "busbw_gb_s": 300}]}`
	const sweep = `{"schema": 1, "kind": "benchmark", "backend": "nccl", "ranks": 8, "nodes": 1, "results": [
		{"routine": "allreduce", "bytes": 8, "time_us": 1, "busbw_gb_s": 1}, {"routine": "allreduce", "bytes": 1024, "time_us": 1, "busbw_gb_s": 400}]}`
	finds(t, against(sweep, job).concludes(7, ""), "below-baseline", "25% below the baseline's 400")
	against(strings.Replace(sweep, "nccl", "mpi", 1), job).fails(2, "backend")
	against(strings.ReplaceAll(sweep, "allreduce", "alltoall"), job).fails(2, "no bandwidth to compare")
}

func TestCheckRefusesBadMeasurements(t *testing.T) {
	t.Parallel()
	const header, start = "host_a,host_b,busbw_gb_s\n", `{"schema": 1, "kind": "check", "hosts": [{"name": "a"}, {"name": "b"}], `
	for text, message := range map[string]string{
		"":                               "empty",
		"host_a,host_b\na,b":             "no busbw_gb_s column",
		header + "a,b,-1":                "line 2.*not a number",
		header + "a,,1":                  "line 2.*not a host's name",
		header + `"a,c",b,1`:             "not a host's name",
		header + "a,a,1":                 "two different hosts",
		"bytes,time_us\n8,1":             "a benchmark's result",
		`{"schema": 2, "kind": "check"}`: "newer gocomm",
		`{"schema": 1, "kind": "check"}`: "two different hosts",
		start + `"pairs": [{"host_a": "a", "host_b": "c"}]}`:                   `"c" is not among`,
		start + `"pairs": [{"host_a": "a", "host_b": "b", "local_rank": -1}]}`: "local rank",
		start + `"gpu_pairs": [{"host": "a", "local_rank_b": 1}]}`:             "local ranks",
		start + `"intervals": [{}, {}]}`:                                       "worst_interval",
	} {
		checkFrom(t, text, "").fails(2, message)
	}
	for args, message := range map[string]string{"--tolerance 100": "percentage", "--all-pairs": "exclude each other", "--min-efficiency x": "not a number"} {
		checkFrom(t, pairsCSV, args).fails(2, message)
	}
	launch{args: "check --duration soon"}.run(t).fails(2, "not a time")
}
