package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// Each rank sees only its own GPU, as under SLURM's --gpus-per-task.
func TestALoneNodeFailsOnItsCountersAndItsInventory(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "check")
	args := strings.ReplaceAll("--expect gpus=2 --expect nvlinks=18 --output @.json --output @.csv --output @.html", "@", saved)
	doc := checkOn(1, 2, args, "*) export SIM_GPUS=2 SIM_CGROUP=1 CUDA_VISIBLE_DEVICES=$RANK SIM_NOISY_GPU=1 NCCL_TOPO_FILE=vm.xml;;").run(t).concludes(7, "h1")
	finds(t, doc, "error-counters", `^on h1, .*: GPU 0000:11:00.0 NVLink 3 CRC errors \+\d+$`)
	if in := doc.Hosts[0].Inventory; in.GPUs[1].UUID != "GPU-simulated-11" || in.Driver == "" || in.Versions.NCCL == "" || len(doc.Causes) != 1 {
		t.Errorf("got %+v and %+v", in, doc.Causes)
	}
	if page := string(readFile(t, saved+".html")); !strings.Contains(page, "at 0000:11:00.0, serial 0000000000017") {
		t.Error("the page does not identify the GPU")
	}
	for _, extension := range []string{".json", ".csv"} {
		o := launch{args: "check --from " + saved + extension}.run(t).fails(7, "suspects: h1")
		if first := strings.SplitN(o.stdout, "\n", 3)[1]; !strings.HasPrefix(first, "rule out first: ") || !strings.Contains(first, "NCCL_TOPO_FILE=vm.xml") {
			o.fatalf("want the setting before the cause")
		}
	}
	doc = launch{args: "check --format json --expect gpus=8 --from " + saved + ".json"}.run(t).concludes(7, "h1")
	finds(t, doc, "below-expected", "^on h1, the GPU count is 2, under --expect gpus=8$")
}

func TestARankWithNoGPUIsAVerdict(t *testing.T) {
	t.Parallel()
	doc := checkOn(1, 3, "", "*) export SIM_GPUS=2;;").run(t).concludes(7, "h1")
	finds(t, doc, "failing-host", "no GPU of its own: its host has 2 usable GPUs for 3 ranks, so either too many ranks.* local rank 2$")
	if len(doc.Causes) != 1 || doc.Causes[0].Name != "" {
		t.Errorf("another rank's GPU is blamed: %+v", doc.Causes)
	}
}

func TestALoneHostThatHangsInConnectingIsNamedAfterThreeTimeouts(t *testing.T) {
	t.Parallel()
	doc := checkOn(1, 1, "-T 2", "*) export SIM_FAULT=init-hang;;").run(t).concludes(7, "h1")
	finds(t, doc, "failing-host", "connecting: timed out after 6 s")
}

func TestStrictSurvivesConversion(t *testing.T) {
	t.Parallel()
	const stray = "check --format json --from testdata/cases/clusters/sound_with_stray_pairs.csv"
	saved := filepath.Join(t.TempDir(), "check")
	launch{args: stray}.run(t).concludes(0, "")
	launch{args: stray + " --expect gpus=8"}.run(t).concludes(1, "")
	launch{args: stray + " --strict --output " + saved + ".json"}.run(t).concludes(7, "")
	launch{args: "report " + saved + ".json --output " + saved + ".csv"}.run(t).succeeds()
	for _, extension := range []string{".json", ".csv"} {
		launch{args: "check --format json --from " + saved + extension}.run(t).concludes(7, "")
	}
}

func TestTheBenchmarkWarnsOfWhatMisleads(t *testing.T) {
	t.Parallel()
	const twoHosts = "does not test the NICs"
	o := onGPU(4, "-b 1K -e 1K -n 1", "NCCL_P2P_DISABLE=1", "NCCL_TOPO_FILE=vm.xml").across(2).run(t).succeeds()
	for _, part := range []string{"NCCL_P2P_DISABLE=1 keeps GPUs", "overridden by NCCL_TOPO_FILE=vm.xml", twoHosts} {
		if strings.Count(strings.Join(strings.Fields(o.stderr), " "), part) != 1 {
			o.fatalf("want %q once on stderr", part)
		}
	}
	if o := onGPU(2, "-b 1K -e 1K -n 1").across(2).run(t).succeeds(); strings.Contains(o.stderr, twoHosts) || strings.Contains(o.stderr, "overridden") {
		o.fatalf("one rank on each host does use the NICs")
	}
}
