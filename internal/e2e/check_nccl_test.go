package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

// neverFailed requires that nothing needed a second try.
func neverFailed(t *testing.T, doc results.Check) {
	t.Helper()
	for _, w := range doc.Within {
		if w.Failed() {
			t.Errorf("%s: %s", w.Host, w.Error)
		}
	}
	for _, p := range doc.Pairs {
		if p.Failed() {
			t.Errorf("%s to %s: %s", *p.A, *p.B, p.Error)
		}
	}
}

// Each of these is how sound hardware behaves, so the verdict must not depend on speeds.
func TestCheckPassesWhatIsNormalForNCCL(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"a network plugin":   "NCCL_NET_PLUGIN=ofi NCCL_NET=Libfabric",
		"NCCL_COMM_ID":       "NCCL_COMM_ID=" + strings.ReplaceAll(t.TempDir(), "TestCheckPassesWhatIsNormalForNCCL", ""),
		"a slow abort":       "SIM_ABORT_MS=4000",
		"a slow first start": "SIM_STARTUP_MS=9000",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			neverFailed(t, checkOn(2, 4, "--tolerance 99 -T 8", "*) export "+settings+";;").run(t).concludes(0, ""))
		})
	}
}

func TestCheckRefusesNCCLCommIDInAFile(t *testing.T) {
	t.Parallel()
	onGPU(2, "check", "NCCL_CONF_FILE="+writeFile(t, filepath.Join(t.TempDir(), "nccl.conf"), "NCCL_COMM_ID=localhost:1\n")).run(t).fails(2, "nccl.conf sets NCCL_COMM_ID")
}

// With no timeout, only the vote can tell the sound peer to stop waiting.
func TestCheckQuotesANICsOwnErrorAndTellsItsPeer(t *testing.T) {
	t.Parallel()
	doc := checkOn(3, 3, "--tolerance 99 -T 0", "h2:*) export SIM_FAULT=nic;;").run(t).concludes(7, "h2")
	finds(t, doc, "failing-host", "^h2 fails .*rank 1: .*hca mlx5_3")
}

func TestCheckHoldsAnNVLinkDomainToNVLink(t *testing.T) {
	t.Parallel()
	doc := onGPU(2, "check --format json", "SIM_FABRIC=7", "SIM_FABRIC_V=1", "SIM_MBPS=20").across(2).run(t).concludes(7, "")
	finds(t, doc, "far-below-ideal", `^a transfer .* ideal 450.00 GB/s \(NVLink\)`)
}

func TestEachRankReadsItsOwnGPUUnderACgroup(t *testing.T) {
	t.Parallel()
	const ownGPU = "export SLURMD_NODENAME=h1 SIM_CGROUP=1 CUDA_VISIBLE_DEVICES=$RANK"
	doc := onGPU(3, "check --format json "+lenientThresholds, "SIM_MBPS=20", "SIM_WEAK_GPU=2").with(ownGPU).run(t).concludes(7, "h1")
	finds(t, doc, "degraded-nvlink", "GPU 0000:12:00.0 has 17 of its 18")
	if slices.ContainsFunc(doc.Findings, func(f results.Finding) bool { return f.Code == results.Unjudged }) {
		t.Errorf("%+v", doc.Findings)
	}
	run, _ := onGPU(2, oneSmallCall).with(ownGPU).measure(t)
	hasIdeal(t, run.Results[0], 450, "NVLink")
}

func TestAnAllgatherOnGPUsHasARingsIdeal(t *testing.T) {
	t.Parallel()
	doc, _ := onGPU(4, oneSmallCall+"--routine allgather,allreduce --inter-bw 50").across(2).measure(t)
	hasIdeal(t, doc.Results[0], 50, "--inter-bw")
	hasIdeal(t, doc.Results[1], 75, "--inter-bw")
	launch{args: "ideal --routine allgather --ranks 4 --nodes 2 --intra-bw 450 --inter-bw 50"}.run(t).succeeds().prints("75.00 GB/s, limited", "Ring, allows 50.00 GB/s")
}

func TestNCCL227RefusesFP8OnAnOldGPU(t *testing.T) {
	t.Parallel()
	onGPU(2, oneSmallCall+"--routine allgather -d f8e4m3", simulated(nccl227), "SIM_CAPABILITY=80").run(t).fails(2, "fp8 collectives need NCCL 2.28")
}

// A send has two channels, and so would reach 4 MB/s on every link.
func checkFillsANIC(t *testing.T) {
	doc := checkOn(3, 3, "", "h2:*) export SIM_NET_MBPS=4 SIM_CHANNEL_MBPS=2;; *) export SIM_CHANNEL_MBPS=2;;").run(t).concludes(7, "h2")
	finds(t, doc, "slow-host", "^h2 is slow against 2 good partners")
}

func checkFindsDeadPortsThatGPUsShare(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "check.csv")
	doc := checkOn(3, 12, "--tolerance 50 --output "+saved, "h2:*) export SIM_NICS=1 SIM_NET_MBPS=1;; *) export SIM_NICS=4 SIM_NET_MBPS=1;;").run(t).concludes(7, "h2")
	finds(t, doc, "slow-host", "^h2 is slow when all its GPUs use the network at once")
	launch{args: "check --format json --from " + saved}.run(t).concludes(7, "h2")
}

func checkKeepsNVLinkAndNICsApart(t *testing.T) {
	checkOn(5, 5, "", "h[123]:*) export SIM_FABRIC=1 SIM_NET_MBPS=4;; *) export SIM_FABRIC=2 SIM_NET_MBPS=4;;").run(t).concludes(0, "")
}
