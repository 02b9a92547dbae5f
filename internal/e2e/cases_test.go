package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// answer is an exit code, and how many times each pattern matches stdout and stderr together.
type answer struct {
	code    int
	matches matches
}

type matches map[string]int

const (
	row = `^ *\w+ +\w+ +\S+ +(in|out) +\d`
	// last is the line that says why the command did not pass.
	last = `^gocomm: (?:regression|inconclusive|wrong data|the )`
)

// answers has the right result for each line of an EXPECTED.tsv.
var answers = map[string]answer{
	"compare good.log new_wrong_data.log":                                        {8, matches{last + ".*wrong data": 1}},
	"compare good.log new_crashed.log":                                           {1, matches{last + ".*incomplete": 1}},
	"report hosts_interleaved.log":                                               {0, matches{`^# on node0\d`: 3, row: 30, "incomplete|^gocomm": 0}},
	"compare good.log hosts_interleaved.log":                                     {7, matches{last + ".*node01": 1}},
	"report stray_line_above.log":                                                {0, matches{row: 10, "^gocomm": 0}},
	"report json_version4.json":                                                  {0, matches{row: 8, "warning: .*version 4": 1}},
	"report tail_without_rank_lines.log --nodes 2 --intra-bw 450 --inter-bw 400": {0, matches{row + ".* 482.14 ": 10}},
	"report rccl_in_place_only.log":                                              {0, matches{row: 5, `sum +in\b`: 5}},
	"report rccl_output.json":                                                    {0, matches{row: 4, "^ *allreduce ": 4, "8 ranks": 1}},
	"predict --model osu.txt 1M":                                                 {0, matches{` 120\.50$`: 1}},
	"predict --model imb.txt 1M":                                                 {0, matches{` 430\.00$`: 1}},
	"report alltoall_2021.log":                                                   {0, matches{row: 6, "^ *alltoall ": 6, "32 ranks": 1}},
	"report dip_then_flat.log":                                                   {0, matches{"dips from": 2, "plateau|rising": 0}},
	"patterns tuning_without_prefix.log":                                         {0, matches{`^[^g].*,\d+$`: 1, `,3$`: 1}},

	"check --from most_hosts_slow.csv":                    {7, matches{"^exclude: n3,n4,n5,n6,n7,n8,n9$": 1}},
	"check --from link_always_slow.csv":                   {7, matches{"error: the link between n0 and n1": 1}},
	"check --from error_beside_bandwidth.csv":             {7, matches{"^exclude: n3$": 1}},
	"check --from wrong_data_within_host.csv":             {8, matches{"^exclude: n2$": 1}},
	"compare ../files/good.log one_run_of_three_slow.log": {7, matches{last + ".*run 3 of 3": 1}},
	"compare ../files/good.log zero_times.log":            {1, matches{last + ".*a time of 0": 1}},
	"--patternfile count_against_bytes.csv":               {0, matches{"warning: .*line 2: .*4096 bytes": 1}},

	"check --from slow_between_switches.csv":                                      {7, matches{`\(elm1, elm2, elm3, elm4\), \(elm5, elm6, elm7, elm8\)`: 1, `21\.00 GB/s`: 1, "exclude": 0}},
	"check --from small_second_switch.csv":                                        {7, matches{`^fabric:\n.*\(oak7, oak8\)`: 1, "NIC|exclude": 0}},
	"compare cycles_steady.log cycles_collapse.log":                               {7, matches{last + ".*cycle 4 of 10": 1}},
	"report separate_jobs_no_prefix.log":                                          {0, matches{`rank 0 is listed on 3 hosts \(cob1, cob2, cob3\)`: 1, "job . of 3": 3, "crash|incomplete": 0}},
	"compare one_host.log separate_jobs_no_prefix.log":                            {7, matches{last + ".*job 3 of 3": 1}},
	"compare error_column_ok.log error_column_failed.log":                         {8, matches{last + ".*wrong data": 1}},
	"report timestamps_and_messages.log":                                          {0, matches{row: 10, "^ *alltoall ": 10, "4 ranks on": 1, "^gocomm": 0}},
	"compare algo_old.log algo_new.log":                                           {7, matches{"NCCL_ALGO: Ring -> Tree": 1, last + " in 8 of 8 rows": 1}},
	"compare pair_good.log pairs_in_turn.log":                                     {7, matches{last + ".*mel5, mel6": 1}},
	"patterns rank_before_routine.log":                                            {0, matches{"^(all)?reduce,.*,5$": 2, "^gocomm": 0}},
	"report rccl_algo_columns.log --format csv":                                   {0, matches{"^(1048576|2097152),.*,Tree,LL,": 4, "^(4194304|8388608),.*,Ring,Simple,": 4}},
	"report no_type_column.log":                                                   {0, matches{row: 3, "^ *allreduce .* in ": 3, "8 ranks": 1}},
	"check --from star_of_pairs.csv":                                              {1, matches{"vet6 failed: no result": 1, "vet4 reached 118": 1}},
	"patterns pipeline_both_ways.log":                                             {0, matches{"^(send|recv),.*,6$": 2}},
	"env $(cat torchrun.env) gocomm --backend mpi -b 1K -e 1K":                    {1, matches{"WORLD_SIZE is 2": 1, row: 0}},
	"NCCL_TOPO_FILE=vm_topo.xml SIM_GPUS=2 SIM_MBPS=20 mpirun -np 2 gocomm check": {7, matches{`^configuration:(\n .*)*NCCL_TOPO_FILE=vm_topo.xml`: 1}},
}

func TestEveryMadeUpCaseGivesItsRightResult(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"files", "gates", "reports"} {
		for _, fields := range expected(t, folder) {
			command, _, _ := strings.Cut(fields[0], "  (")
			t.Run(command, func(t *testing.T) {
				t.Parallel()
				want, known := answers[strings.TrimPrefix(command, "gocomm ")]
				if !known {
					t.Fatalf("there is no answer for: %s", fields[1])
				}
				l := launch{}
				if strings.Contains(command, "SIM_") {
					l, command = onGPU(0, ""), strings.Replace(command, "mpirun", openMPI(), 1)
				}
				o := l.with("cd testdata/cases/" + folder + `; PATH=$(dirname "$1"):$PATH; exec env ` + command).run(t)
				if o.code != want.code {
					o.fatalf("want exit code %d: %s", want.code, fields[1])
				}
				for pattern, times := range want.matches {
					if got := len(regexp.MustCompile("(?m)"+pattern).FindAllString(o.stdout+o.stderr, -1)); got != times {
						o.fatalf("%q matches %d times, want %d: %s", pattern, got, times, fields[1])
					}
				}
			})
		}
	}
}

func expected(t *testing.T, folder string) (lines [][]string) {
	for line := range strings.Lines(string(readFile(t, "testdata/cases/"+folder+"/EXPECTED.tsv"))) {
		lines = append(lines, strings.Split(strings.TrimSpace(line), "\t"))
	}
	return lines[1:]
}

func TestNoFaultyClusterIsHealthyWithoutItsTopology(t *testing.T) {
	t.Parallel()
	for _, fields := range expected(t, "clusters") {
		file := strings.Fields(fields[0])[1]
		if file == "oversubscribed_by_design.csv" || file == "two_nvlink_racks.csv" { // only a topology shows that these are healthy
			continue
		}
		o := launch{args: "check --from testdata/cases/clusters/" + file}.run(t)
		if verdict, _, _ := strings.Cut(o.stdout, ":"); !slices.Contains(strings.Split(fields[1], " or "), verdict) {
			o.fatalf("%s: want %s", file, fields[1])
		}
	}
}
