package e2e

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// everyCombination is the rows of one size: 12 types, by 3 reductions with 5 ops and 4 other routines
// in both placements, and 2 routines out of place.
const everyCombination = 12 * (3*5*2 + 4*2 + 2)

func TestEveryRoutineTypeAndOp(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		for ranks := 1; ranks <= 4; ranks++ {
			t.Run(fmt.Sprint(name, "/", ranks), func(t *testing.T) {
				doc, _ := on(ranks, fmt.Sprintf("--routine all -d all -o all --placement both -r %d -b 9000 -e 9000 -n 1 -w 0", ranks-1)).measure(t)
				if verified(t, doc, everyCombination); doc.Backend != name || doc.Ranks != ranks || doc.Nodes != 1 {
					t.Errorf("ran on %s with %d ranks and %d nodes", doc.Backend, doc.Ranks, doc.Nodes)
				}
			})
		}
	}
}

func TestTheMainJobOnSixteenRanks(t *testing.T) {
	t.Parallel()
	o := onHost(16, "--routine allreduce").run(t).succeeds()
	if !regexp.MustCompile(`^# backend mpi .*16 ranks on 1 host\n(#.*\n)*allreduce +float32 +sum +in +33554432( +[\d.%]+){4} +n/a +n/a +0\b`).MatchString(o.stdout) {
		o.fatalf("want a verified row of 32 MiB")
	}
}

func TestSizesAndBandwidthsFollowNCCLTests(t *testing.T) {
	t.Parallel()
	const ranks, share = 16, 624 // 10,000 bytes over 16 ranks, rounded down to 16
	type values struct {
		Placement    string
		Bytes, Count int64
		BusFactor    float64
	}
	split := values{"in", ranks * share, share / 4, 15.0 / 16}
	want := map[string]values{
		"allreduce": {"in", 10000, 2500, 30.0 / 16}, "broadcast": {"in", 10000, 2500, 1}, "reduce": {"in", 10000, 2500, 1},
		"allgather": split, "reducescatter": split, "gather": split, "scatter": split,
		"alltoall": {"out", ranks * share, share / 4, 15.0 / 16}, "sendrecv": {"out", 10000, 2500, 1},
	}
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			doc, _ := on(ranks, "--routine all -b 10000 -e 10000 -n 2 -w 1").measure(t)
			verified(t, doc, len(want))
			got := map[string]values{}
			for _, row := range doc.Results {
				got[row.Routine] = values{row.Placement, row.Bytes, row.Count, math.Round(*row.BusBW / *row.AlgBW * 16e6) / 16e6}
				if math.Abs(*row.AlgBW*row.Time*1e3/float64(row.Bytes)-1) > 1e-9 || row.TimeMin > row.Time || row.Time > row.TimeMax {
					t.Errorf("inconsistent row: %+v", row)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSizesThatRoundAwayOrTogether(t *testing.T) {
	t.Parallel()
	doc, o := onHost(3, "--routine allgather,AllToAll -b 0 -e 100 -i 10 -n 1").measure(t)
	if want := []int64{48, 96, 48, 96}; !slices.Equal(sizesOf(doc), want) || !doc.Complete {
		t.Errorf("sizes %v, want %v", sizesOf(doc), want)
	}
	o.saysOnce("nothing to send")
	if s := doc.Skipped; len(s) != 2 || s[1].Routine != "alltoall" || s[1].Points != 5 || s[1].MaxBytes != 40 {
		t.Errorf("skipped: %+v", s)
	}
	onHost(2, "--routine scatter -e 16").run(t).fails(2, "nothing to measure")
}

func TestOneRankWithNoLauncher(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			// SLURM_NTASKS is what a batch script has before it launches anything.
			o := on(0, "--routine all --placement both -b 64 -e 1M -f 16384 -n 1", "SLURM_NTASKS=8").run(t).succeeds()
			o.saysOnce("mpirun -np 2")
			if regexp.MustCompile(`(?i)\b(inf|nan)\b`).MatchString(o.stdout) || strings.Count(o.stdout, " 1048576 ") != 16 {
				o.fatalf("want 16 rows of 1 MiB, all finite")
			}
			doc, _ := on(0, "-e 1K").measure(t)
			if verified(t, doc, 1); doc.Results[0].AlgBW != nil || *doc.Results[0].BusBW != 0 {
				t.Errorf("a bandwidth for moving nothing: %+v", doc.Results[0])
			}
		})
	}
}

func TestHelpAndVersionArePrintedOnceWithoutMPI(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--help": "--stepfactor", "--version": "gocomm version"} {
		if o := (launch{ranks: 3, args: flag, env: []string{"GOCOMM_MPI_LIB=/no"}}).run(t).succeeds(); strings.Count(o.stdout, want) != 1 {
			o.fatalf("want %q once", want)
		}
	}
}
