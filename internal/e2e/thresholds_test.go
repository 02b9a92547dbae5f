package e2e

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"testing"
)

func TestThresholdsSetTheExitCode(t *testing.T) {
	t.Parallel()
	const once = oneSmallCall + "-w 0 -c 0 "
	onGPU(2, once+"--min-busbw 1e-9 --min-efficiency 1e-9 --routine allreduce,gather").run(t).fails(1, "--min-efficiency cannot be judged on every curve")
	onGPU(2, once+"--min-busbw 1e-9 --min-efficiency 1e-9").run(t).succeeds()
	onHost(2, once+"--min-efficiency 1").run(t).fails(2, "cannot be judged: host memory on one node")
	onGPU(4, once+"--min-efficiency 1e6 --group-size 2 -d int8,int32").run(t).fails(7, `int8, in place\) reaches .*% at 4 KiB in ranks .*1 more curve`)

	saved, calls := filepath.Join(t.TempDir(), "run.json"), filepath.Join(t.TempDir(), "trace")
	onGPU(2, once+"--min-busbw 1e6 --output "+saved, "SIM_TRACE="+calls).run(t).fails(7, "below --min-busbw 1e.06").saysOnce("measured again")
	if doc, lines := decode(t, readFile(t, saved)), bytes.Count(readFile(t, calls), []byte("\n")); !doc.Complete || doc.Error == "" || len(doc.Results) != 1 || lines != 1+3 {
		t.Errorf("%d calls gave %+v", lines, doc)
	}
}

func TestABaseline(t *testing.T) {
	t.Parallel()
	doc, _ := onGPU(2, oneSmallCall).measure(t)
	baseline := func(microseconds float64) string {
		doc.Results[0].Time, doc.Results[0].Samples = microseconds, nil
		text, _ := json.Marshal(doc)
		return "--baseline " + writeFile(t, filepath.Join(t.TempDir(), "old.json"), string(text))
	}
	onGPU(2, oneSmallCall+baseline(1e9)).run(t).succeeds()
	onGPU(2, oneSmallCall+baseline(1), "SIM_CALL_US=1000").run(t).fails(7, "against 1.00 us in the baseline")
	onGPU(2, oneSmallCall+"-d int8 "+baseline(1)).run(t).fails(2, "--baseline cannot be judged")
	onHost(0, "-g 2 --baseline -").with("exec <"+tempFile(t, `{"schema": 2}`)).run(t).fails(2, "it has schema 2")
	onHost(0, "--baseline /nonexistent").run(t).fails(2, "cannot read")
}
