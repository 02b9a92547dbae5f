package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"gocomm/internal/bench/tune"
)

func TestTuneWritesAConf(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	conf, saved := filepath.Join(dir, "nccl.conf"), filepath.Join(dir, "tune.json")
	job := tempFile(t, "routine,TOTALBYTES,calls\nallreduce,64,3\nalltoall,64,1\nallreduce,64,4\n")
	// The simulated NCCL is slow under an empty NCCL_ALGO, which stands for its default.
	args := "tune -n 1 -w 0 --algo ring,pat --proto default --patternfile " + job + " --output " + conf + " --output " + saved
	o := onGPU(2, args, "SIM_SLOW_ALGO=", "SIM_UNKNOWN_ALGO=PAT", "NCCL_ALGO=Tree").run(t).succeeds()
	o.saysOnce("NCCL_ALGO is set, and tune ignores it")
	o.saysOnce("no algorithms to choose from for alltoall")
	if text := string(readFile(t, conf)); !strings.HasSuffix(text, "\nNCCL_ALGO=allreduce:Ring\n") || !strings.Contains(text, "# 2 ranks on 1 host") {
		o.fatalf("wrote\n%s", text)
	}
	var doc tune.Document
	if err := json.Unmarshal(readFile(t, saved), &doc); err != nil || len(doc.Collectives) != 1 {
		o.fatalf("%v: %+v", err, doc)
	}
	if c := doc.Collectives[0]; len(c.Calls) != 1 || c.DefaultTotal != 7*c.Calls[0].Time || len(c.Unavailable) != 1 || len(c.Leader.Rounds) != 12 {
		o.fatalf("%+v", c)
	}
}

func TestTuneOnAnOldNCCLMakesOneChoice(t *testing.T) {
	t.Parallel()
	o := onGPU(2, "tune -n 1 -w 0 --routine allreduce -e 64 --algo ring,nvls", simulated(nccl218), "SIM_SLOW_ALGO=^").run(t).succeeds()
	if !strings.HasSuffix(o.stdout, "\nNCCL_ALGO=Ring\n") || strings.Contains(o.stdout, "NVLS") || strings.Contains(o.stdout, "Simple") {
		o.fatalf("want Ring alone, for all collectives")
	}
}

func TestTuneRefusesAndKeepsTheConf(t *testing.T) {
	t.Parallel()
	const own = "NCCL_IB_HCA=mlx5\n"
	conf := writeFile(t, filepath.Join(t.TempDir(), "nccl.conf"), own)
	onGPU(2, "tune --output "+conf).run(t).fails(2, "lines that tune did not write")
	if string(readFile(t, conf)) != own {
		t.Error("the user's file changed")
	}
	onHost(2, "tune").run(t).fails(2, "host memory")
	onGPU(2, "tune --routine alltoall").run(t).fails(2, "nothing to tune")
	if o := onGPU(2, "tune -n 1 -e 64 --algo ring", "SIM_FAULT=wrong").run(t).fails(8, "wrong data"); o.stdout != "" {
		o.fatalf("want no recommendation")
	}
}

func TestAlgoTakesNCCLsDefault(t *testing.T) {
	t.Parallel()
	doc, o := onGPU(2, oneSmallCall+"--routine allgather --algo default,tree", "NCCL_ALGO=Tree").measure(t)
	if verified(t, doc, 1); *doc.Results[0].Algo != "Default" {
		o.fatalf("want the default, which can run the allgather that a tree cannot")
	}
}
