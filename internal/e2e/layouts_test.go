package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

const smallLlama = "../workload/transformer/testdata/small-llama.json"

func TestTheBestLayoutCanBeReplayed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	page, saved := filepath.Join(dir, "layouts.html"), filepath.Join(dir, "layouts.json")
	args := "layouts --transformer " + smallLlama + " --gpus 4 --tp 2 --tokens 256 --sequence 32 --tflops 1 --device-memory 1G --model " + planModel
	o := withoutMPI(t, args, "--output", page, "--output", saved).succeeds()
	for _, want := range []string{"The best layouts", "exposed communication", "1. tp 2, ", `style="width: `} {
		if !strings.Contains(string(readFile(t, page)), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if json := string(readFile(t, saved)); strings.Count(json, `"step_us"`) != 3 || !strings.Contains(json, `"layouts"`) {
		t.Errorf("want the layouts with --cp 2, --fsdp 2 and --dp 2 in %s", json)
	}
	_, flags, _ := strings.Cut(o.stdout, "these flags:\n")
	step := withoutMPI(t, "patterns --transformer", smallLlama, flags).succeeds().stdout
	replayed := onHost(4, "-n 1 -w 0 --format csv --patternfile "+tempFile(t, step)).run(t).succeeds()
	if rows := strings.Count(step, "\n"); rows < 4 || strings.Count(replayed.stdout, "\n") != rows || strings.Contains(replayed.stdout, "whole-job") {
		replayed.fatalf("want a result for each row of\n%s", step)
	}
}

func TestLayoutsAndTheirPatternsRefuse(t *testing.T) {
	t.Parallel()
	patterns := "patterns --transformer " + smallLlama
	for args, want := range map[string]string{
		patterns + " --tokens 8 --tp 8":       "--tp 8 does not divide the model's 4 key and value heads",
		patterns + " --tp 2":                  "needs --tokens",
		patterns + " --tokens 8 job.log":      "either --transformer or",
		"patterns --fsdp 2 job.log":           "--fsdp goes with --transformer",
		"layouts --transformer " + smallLlama: "--gpus is missing",
	} {
		withoutMPI(t, args).fails(2, want)
	}
}
