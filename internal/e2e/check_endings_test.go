package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gocomm/internal/results"
)

// savedHealthyCheck leaves the files of a healthy check, and returns the options that name them.
func savedHealthyCheck(t *testing.T) (saved, args string) {
	saved = filepath.Join(t.TempDir(), "check")
	args = strings.ReplaceAll(" --output @.json --output @.prom --output @.csv", "@", saved)
	launch{args: "check --from testdata/cases/clusters/sound.csv" + args}.run(t).succeeds()
	return saved, args
}

func notHealthy(t *testing.T, saved string, running bool) {
	t.Helper()
	metrics := string(readFile(t, saved+".prom"))
	if !strings.Contains(metrics, "\ngocomm_check_healthy 0\n") || !strings.Contains(metrics, "\ngocomm_check_update_time_seconds ") ||
		strings.Contains(metrics, "\ngocomm_check_running 1\n") != running {
		t.Errorf("want healthy 0 and running %v in:\n%s", running, metrics)
	}
	for name, want := range map[string]string{".json": results.Inconclusive, ".json.previous": results.Healthy} {
		var doc results.Check
		if err := json.Unmarshal(readFile(t, saved+name), &doc); err != nil || doc.Verdict != want {
			t.Errorf("%s says %q (%v), want %s", name, doc.Verdict, err, want)
		}
	}
	launch{args: "check --from " + saved + ".csv"}.run(t).fails(1, "inconclusive")
}

func TestACheckThatCannotStartLeavesNoEarlierVerdict(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args, env string
		code      int
		message   string
	}{
		"a dead driver":      {"", "SIM_INIT_ERROR=999", 1, "driver"},
		"a missing baseline": {" --baseline nowhere.json", "", 2, "cannot read"},
		"no MPI":             {" --bootstrap mpi", "GOCOMM_MPI_LIB=/nowhere/libmpi.so", 1, "libmpi"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saved, args := savedHealthyCheck(t)
			l := onGPU(0, "check"+args+c.args, strings.Fields(c.env)...)
			l.run(t).fails(c.code, c.message)
			l.run(t).fails(c.code, c.message) // which must not displace the last verdict
			notHealthy(t, saved, false)
		})
	}
}

func TestACheckThatHangsInSetUpIsNotHealthyHoweverItIsEnded(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			saved, args := savedHealthyCheck(t)
			p := onGPU(0, "check -T 0"+args, "SIM_FAULT=setup-hang").start(t)
			for text := []byte(nil); !strings.Contains(string(text), "unjudged") && p.ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				text, _ = os.ReadFile(saved + ".csv") // the last to be written
			}
			if err := p.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if o := p.wait(); o.code == 0 {
				o.fatalf("it passed")
			}
			notHealthy(t, saved, signal == syscall.SIGKILL)
		})
	}
}

func TestACheckRefusesRanksWithDifferentOptions(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"--all-pairs", "--min-busbw 1"} {
		onHost(2, "check").with(`[ $RANK = 0 ] || set -- "$@" `+option).run(t).fails(2, "options differ")
	}
}

func TestACheckLeavesItsOwnBaselineAlone(t *testing.T) {
	t.Parallel()
	saved, args := savedHealthyCheck(t)
	onHost(0, "check --baseline "+saved+".json"+args).run(t).fails(2, "would overwrite the input")
	launch{args: "check --from " + saved + ".json"}.run(t).succeeds()
}
