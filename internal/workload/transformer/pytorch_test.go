package transformer

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCallsAreThoseThatPyTorchMakes(t *testing.T) {
	python := filepath.Join(os.Getenv("GOCOMM_TEST_DEPS"), "torch/bin/python")
	if _, err := os.Stat(python); err != nil {
		t.Skip("needs PyTorch from scripts/test-deps")
	}
	const tokens = 24
	cases := []struct {
		Layout
		Microbatches  int  `json:"microbatches"`
		Checkpointing bool `json:"checkpointing"`
		// Defaults leaves PyTorch's settings alone, and more is the difference that the manual explains.
		Defaults bool `json:"defaults"`
		more     map[string]int64
	}{
		{Layout: layoutOf(FSDP, 4), Microbatches: 1},
		{Layout: layoutOf(TP, 4), Microbatches: 1},
		{Layout: layoutOf(TP, 2, FSDP, 2), Microbatches: 1, Checkpointing: true},
		{Layout: layoutOf(DP, 2, FSDP, 2), Microbatches: 2},
		{Layout: layoutOf(FSDP, 4), Microbatches: 1, Defaults: true, more: map[string]int64{"allgather of 12352 bytes of bfloat16 on 4 ranks": -1}},
		{Layout: layoutOf(TP, 4), Microbatches: 1, Defaults: true, more: map[string]int64{"allreduce of 1536 bytes of bfloat16 on 4 ranks": 3 * 3}},
	}
	layouts, _ := json.Marshal(cases)
	run := exec.CommandContext(t.Context(), python, "testdata/llama_step.py", "testdata/small-llama.json",
		fmt.Sprint(tokens), filepath.Join(t.TempDir(), "store"), string(layouts))
	var stderr strings.Builder
	run.Env, run.Stderr = append(os.Environ(), "GLOO_SOCKET_IFNAME=lo", "OMP_NUM_THREADS=1"), &stderr
	out, err := run.Output()
	var sent []map[string]int64
	if err != nil || json.Unmarshal(out, &sent) != nil || len(sent) != len(cases) {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	model := mustRead(t, configText(t, "small-llama"))
	for i, c := range cases {
		step, err := model.Step(c.Layout, 8, tokens, c.Microbatches, c.Checkpointing)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]int64{}
		for _, call := range step.Calls {
			want[fmt.Sprintf("%s of %d bytes of %s on %d ranks", call.Routine, call.Bytes, call.Type, call.Ranks)] += call.Times
		}
		for call, times := range c.more {
			want[call] += times
		}
		if diff := cmp.Diff(want, sent[i]); diff != "" {
			t.Errorf("%+v (-gocomm +PyTorch):\n%s", c, diff)
		}
	}
}
