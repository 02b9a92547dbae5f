package e2e

import (
	"strings"
	"testing"
)

func TestCommandsThatMeasureNothingSpareAMeasurement(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	files, flags := inEveryFormat(t)
	onHost(0, "-b 1K -e 2K -f 2 -n 1"+flags).run(t).succeeds()
	files = append(files, writeFile(t, dir+"/pairs.csv", "host_a;host_b;busbw_gb_s\nx;y;1,5\n"))
	measured := contentsOf(t, files)
	model := writeFile(t, dir+"/model.csv", "routine,bytes,time_us\nallgather,8,1\nallgather,1G,100\n")
	for _, args := range []string{
		"report " + model,
		"compare " + model + " " + model,
		"predict 1K --model " + model,
		"ideal --ranks 2 --intra-bw 1",
		"topo",
		smallPlan + model,
		"check --from " + writeFile(t, dir+"/other.csv", "host_a,host_b,busbw_gb_s\na,b,1\n"),
	} {
		for _, file := range files {
			withoutMPI(t, args, "--output", file).fails(2, "holds a measurement.*--force")
		}
		own, flags := inEveryFormat(t)
		withoutMPI(t, args, flags).succeeds()
		withoutMPI(t, args, flags).succeeds()
		writeFile(t, own[0], string(measured[0]))
		withoutMPI(t, args, flags, "--force").succeeds()
	}
	withoutMPI(t, smallPlan+model, "--trace", files[0]).fails(2, "holds a measurement")
	stillHold(t, files, "", measured)
}

func TestAnAnswerMayReplaceAnother(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	model := writeFile(t, dir+"/model.csv", "routine,bytes,time_us\nallgather,8,1\nallgather,1G,100\n")
	job := writeFile(t, dir+"/job.csv", "routine,TOTALBYTES\nallgather,1K\n")
	_, flags := inEveryFormat(t)
	for _, args := range []string{
		"predict 1K --model " + model, "predict --patternfile " + job + " --model " + model, "compare " + model + " " + model,
		smallPlan + model + " --save-graph " + dir + "/graph.json", smallPlan + model + " --save-graph " + dir + "/graph.json",
		"topo", "ideal --ranks 2 --intra-bw 1", "report " + model,
	} {
		withoutMPI(t, args, flags).succeeds()
	}
}

func TestCommandsThatReadFilesIgnoreTheLauncher(t *testing.T) {
	t.Parallel()
	pairs := writeFile(t, t.TempDir()+"/pairs.csv", "host_a,host_b,busbw_gb_s\na,b,1\n")
	inStep := func(args string) outcome {
		return launch{args: args, env: []string{"SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=1", "WORLD_SIZE=2"}}.run(t)
	}
	for _, args := range []string{"report " + pairs, "check --from " + pairs, "ideal --ranks 2 --intra-bw 1", "compare --help"} {
		if o := inStep(args).succeeds(); o.stdout == "" {
			o.fatalf("%s printed nothing", args)
		}
	}
	for _, args := range []string{"report absent", "patterns absent", "check --from=" + pairs + " --absent", "plan --absent"} {
		inStep(args).fails(2, "absent")
	}
}

func TestAnEndlessJSONStringIsRefusedByEveryReader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	model := writeFile(t, dir+"/model.csv", "bytes,time_us\n8,1\n")
	script := writeFile(t, dir+"/run.sh", `{ printf '{"a":"'; head -c 100000000 /dev/zero | tr '\0' x; } 2>/dev/null | "$@"`)
	for _, args := range []string{
		"report -", "compare - " + model, "check --from -", "predict 1K --model -",
		"plan --device-memory 1G --graph - --model " + model, "plan --device-memory 1G --tokens 1 --tflops 1 --transformer - --model " + model,
	} {
		launch{program: "sh", args: strings.Join([]string{script, gocomm, args}, " ")}.run(t).fails(2, "longer than 16 MiB")
	}
	withoutMPI(t, "report", writeFile(t, dir+"/bare.json", `"`+strings.Repeat("x", 100_000))).fails(2, "longer than 64 KiB")
}

func TestAPatternWhoseCountContradictsItsBytesIsNamed(t *testing.T) {
	t.Parallel()
	onHost(0, "-n 1 --patternfile testdata/cases/gates/count_against_bytes.csv").run(t).succeeds().saysOnce("line 2: .* 4096 bytes.* 1073741824")
}
