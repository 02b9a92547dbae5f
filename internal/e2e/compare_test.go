package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestCompareCases(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		old, new string
		code     int
		want     string
	}{
		{"files/good", "files/new_wrong_data", 8, "had wrong data"},
		{"files/good", "files/new_crashed", 1, "incomplete"},
		{"files/good", "files/hosts_interleaved", 7, `in 10 of 30 rows.*\(node01: `},
		{"files/good", "gates/one_run_of_three_slow", 7, `run 3 of 3 \(line 53\)`},
		{"files/good", "gates/zero_times", 1, "a time of 0 cannot be judged"},
		{"reports/cycles_steady", "reports/cycles_collapse", 7, "cycle 4 of 10"},
		{"reports/one_host", "reports/separate_jobs_no_prefix", 7, "regression in 8 of"},
		{"reports/error_column_ok", "reports/error_column_failed", 8, "had wrong data"},
		{"reports/algo_old", "reports/algo_new", 7, "regression in 8 of 8 rows"},
		{"reports/pair_good", "reports/pairs_in_turn", 7, `in 6 of 24 rows.*\(mel5, mel6: `},
	} {
		t.Run(c.new, func(t *testing.T) {
			old, fresh := "testdata/cases/"+c.old+".log", "testdata/cases/"+c.new+".log"
			o := withoutMPI(t, "compare", old, fresh).fits()
			if o.code != c.code || len(o.messages(c.want)) == 0 || c.old == "reports/algo_old" && !strings.Contains(o.stdout, "NCCL_ALGO: Ring -> Tree") {
				o.fatalf("want exit %d and %q", c.code, c.want)
			}
			withoutMPI(t, "compare", old, old).succeeds()
			for _, format := range []string{"json", "csv"} {
				converted := tempFile(t, withoutMPI(t, "report --format", format, fresh).succeeds().stdout)
				if o := withoutMPI(t, "compare", old, converted); o.code != c.code {
					o.fatalf("as %s, want exit %d", format, c.code)
				}
			}
		})
	}
}

func TestCompareTakesTwoChecks(t *testing.T) {
	t.Parallel()
	ring := func(busBW, wrong int) string {
		text := "host_a,host_b,busbw_gb_s,wrong\n"
		for i := range 4 {
			text += fmt.Sprintf("n%d,n%d,%d,%d\n", i, (i+1)%4, busBW, wrong)
		}
		return tempFile(t, text)
	}
	old := tempFile(t, withoutMPI(t, "check --format json --from", ring(48, 0)).succeeds().stdout)
	withoutMPI(t, "compare", old, ring(47, 0)).succeeds()
	if o := withoutMPI(t, "compare", old, ring(40, 0)).fails(7, "from 48.00 GB/s to 40.00").fits(); !strings.Contains(o.stdout, "n2 to n3") {
		o.fatalf("the pairs are missing")
	}
	withoutMPI(t, "compare", old, ring(48, 1)).fails(8, "wrong data")
	withoutMPI(t, "compare", old, "testdata/cases/files/good.log").fails(2, "one file is a check")
}

func TestAShortSweepSaysSoInEveryFormat(t *testing.T) {
	t.Parallel()
	const short = "-b 1M -e 64T -f 67108864 -n 1 "
	dir := t.TempDir()
	saved := func(extension string) string { return filepath.Join(dir, "run."+extension) }
	texts := map[string]string{}
	for _, format := range []string{"csv", "nccl-tests"} {
		texts["printed "+format] = onHost(2, short+fmt.Sprintf("--format %s --output %s --output %s --output %s --output %s",
			format, saved("json"), saved("csv"), saved("txt"), saved("html"))).run(t).succeeds().stdout
	}
	for _, extension := range []string{"json", "csv", "txt", "html"} {
		texts[extension] = string(readFile(t, saved(extension)))
	}
	for name, text := range texts {
		if name != "json" && !strings.Contains(text, "incomplete") {
			t.Errorf("%s does not say so:\n%s", name, text)
		}
		if name != "txt" && name != "html" && reported(t, tempFile(t, text))[0].Complete {
			t.Errorf("%s reads back as complete", name)
		}
	}
	onHost(2, short+"--min-busbw 1e-9").run(t).fails(1, "the thresholds cannot be judged")
	onHost(2, "-b 1M -e 1M -n 1 --baseline "+saved("csv")).run(t).fails(1, "the baseline is incomplete")
}
