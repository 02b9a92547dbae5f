package e2e

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

// hasIdeal requires a row's ideal, what limits it, and the efficiency that follows.
func hasIdeal(t *testing.T, row results.Row, want float64, limit string) {
	t.Helper()
	if row.Ideal == nil || math.Abs(*row.Ideal/want-1) > 1e-9 || row.IdealLimit != limit || math.Abs(*row.Efficiency*want/100 / *row.BusBW - 1) > 1e-9 {
		text, _ := json.Marshal(row)
		t.Errorf("want an ideal of %v from %s: %s", want, limit, text)
	}
}

func hasNoIdeal(t *testing.T, row results.Row, why string) {
	t.Helper()
	if row.Ideal != nil || row.Efficiency != nil || !strings.Contains(row.IdealUnknown, why) {
		t.Errorf("want no ideal, because %q: %+v", why, row)
	}
}

func TestAWeakGPUDoesNotLowerTheIdealOfItsGroup(t *testing.T) {
	t.Parallel()
	doc, _ := onGPU(4, oneSmallCall+"--routine allreduce,gather --group-size 2", "SIM_WEAK_GPU=3").measure(t)
	row := doc.Results[0]
	hasIdeal(t, row, 450, "NVLink")
	if *row.Groups[0].Ideal != 450 || *row.Groups[1].Ideal != 450 {
		t.Errorf("%+v", row.Groups)
	}
	hasNoIdeal(t, doc.Results[1], "gather is bound by")

	doc, _ = onHost(2, oneSmallCall+"--inter-bw 1").measure(t)
	hasNoIdeal(t, doc.Results[0], "host memory on one node")
}

func TestTheIdealAcrossHosts(t *testing.T) {
	t.Parallel()
	doc, _ := onGPU(4, oneSmallCall+"--routine allreduce,broadcast,alltoall --inter-bw 500").across(2).
		with(`[ $HOST = h1 ] || export SIM_WEAK_GPU=1`).measure(t)
	verified(t, doc, 3)
	hasIdeal(t, doc.Results[0], 450*3/2.0, "NVLink")
	hasIdeal(t, doc.Results[1], 450, "NVLink")
	hasIdeal(t, doc.Results[2], 500*3/4.0, "--inter-bw")

	doc, _ = onHost(4, oneSmallCall+"--groups rail --inter-bw 50").across(2).measure(t)
	hasIdeal(t, doc.Results[0], 25, "--inter-bw")

	doc, _ = onGPU(2, oneSmallCall, "SIM_FABRIC=7").across(2).measure(t)
	hasNoIdeal(t, doc.Results[0], "share an NVLink fabric")
}

func TestEfficiencyAbove100IsKeptAndExplained(t *testing.T) {
	t.Parallel()
	l := onHost(2, oneSmallCall+"--intra-bw 1e-9")
	doc, _ := l.measure(t)
	if hasIdeal(t, doc.Results[0], 1e-9, "--intra-bw"); !slices.Contains(doc.Results[0].Notes, results.AboveIdeal) {
		t.Errorf("%+v", doc.Results[0])
	}
	if o := l.run(t); !strings.Contains(o.stdout, "# above-ideal: ") {
		o.fatalf("want the causes")
	}
}

func TestIdealNeedsNoMPI(t *testing.T) {
	t.Parallel()
	ideal := func(args string) outcome {
		return launch{args: "ideal " + args, env: []string{"GOCOMM_MPI_LIB=/nonexistent"}}.run(t)
	}
	const cluster = "--ranks 16 --nodes 2 --intra-bw 450 "
	for args, want := range map[string]string{
		cluster + "--inter-bw 400":               "482.14 GB/s, limited by the intra-node link",
		cluster + "--inter-bw 100 --format json": `"kind":"ideal","routine":"allreduce","ranks":16,"nodes":2,"ideal_gb_s":187.5,"limit":"inter-node"`,
		"--routine scatter --ranks 8":            "n/a, since scatter",
		"--ranks 8 --intra-bw 450 --format csv":  "\nallreduce,8,1,450,intra-node,450,,\n",
	} {
		if o := ideal(args).succeeds(); !strings.Contains(o.stdout, want) {
			o.fatalf("want %s", want)
		}
	}
	for args, want := range map[string]string{
		cluster: "--inter-bw is missing", "--ranks 2 --nodes 3": "more than --ranks", "--ranks 2 --intra-bw 0": "--intra-bw: ", "": "--ranks",
	} {
		ideal(args).fails(2, want)
	}
}

func TestTopoFoldsHostsSoThatTheOddOneStandsOut(t *testing.T) {
	t.Parallel()
	l := onGPU(6, "topo", "SIM_GPUS=2").across(3).with(`[ $HOST != h1 ] || export SIM_WEAK_GPU=1`)
	o := l.run(t).succeeds()
	usual, odd, _ := strings.Cut(o.stdout, "1 host, as the first except for this")
	for _, want := range []string{"6 ranks on 3 hosts", "2 hosts: ", "2 × 18 links to a switch, 450 GB/s", "NCCL      2.28.9", "Open MPI", "local rank 1: CPUs "} {
		if !strings.Contains(usual, want) {
			o.fatalf("want %q", want)
		}
	}
	if !strings.Contains(odd, "17 links to a switch, 425 GB/s") || strings.Contains(odd, "NCCL") {
		o.fatalf("want only the odd host's links")
	}
	l.args += " --format json"
	var doc struct {
		Kind  string
		Hosts []struct{ Ranks []struct{ Rank int } }
	}
	if o = l.run(t); json.Unmarshal([]byte(o.stdout), &doc) != nil || doc.Kind != "topo" || doc.Hosts[2].Ranks[1].Rank != 5 {
		o.fatalf("want every host's ranks")
	}
}

func TestTopoNamesWhatIsBrokenAndGoesOn(t *testing.T) {
	t.Parallel()
	o := onGPU(0, "topo", "GOCOMM_MPI_LIB=/nonexistent", "SIM_INIT_ERROR=803").run(t).succeeds()
	for _, want := range []string{"Problem   the NVIDIA driver does not work", "/nonexistent", "18 links"} {
		if !strings.Contains(o.stdout, want) {
			o.fatalf("want %q", want)
		}
	}
}
