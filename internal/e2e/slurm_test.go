package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func needsRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to make network namespaces")
	}
	program(t, "ip")
}

func script(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(root, "scripts", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// inSLURM runs shell code in a folder, beside a real slurmctld and slurmd of its own. There, submit
// is an sbatch that prints the job's output and returns its exit code, sooner than sbatch --wait does.
func inSLURM(t *testing.T, dir, code string, env ...string) outcome {
	t.Helper()
	needsRoot(t)
	for _, name := range []string{"munged", "slurmctld", "slurmd", "sbatch"} {
		program(t, name)
	}
	const submit = `submit() {
		job=$(sbatch --parsable "$@") || return
		until scontrol show job "$job" | grep -qE 'JobState=(COMPLETED|FAILED)'; do sleep 0.1; done
		cat gocomm-*-"$job".out
		return "$(scontrol show job "$job" | awk -F 'ExitCode=|:' '/ ExitCode=/ { print $3 + 0 ? 128 + $3 : $2 }')"
	}
	cd "$(dirname "$0")"; `
	return launch{
		program: script(t, "slurmlab"), args: "timeout 60 sh " + writeFile(t, dir+"/commands", submit+code),
		env: append(env, "GOCOMM="+gocomm, "SCRIPTS="+script(t, "slurm")),
	}.run(t)
}

// batch submits one job, and gives its output as both streams.
func batch(t *testing.T, dir, args string, env ...string) outcome {
	t.Helper()
	o := inSLURM(t, dir, "submit "+args, env...)
	o.stderr += o.stdout
	return o
}

// withMPICH puts Debian's MPICH first on PATH, as loading its module would.
func withMPICH(t *testing.T) string {
	dir := t.TempDir()
	for link, name := range map[string]string{"mpirun": "mpirun.mpich", "hydra_pmi_proxy": "hydra_pmi_proxy"} {
		if err := os.Symlink(program(t, name), dir+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	return "PATH=" + dir + ":" + os.Getenv("PATH")
}

func underEachLauncher(t *testing.T, test func(t *testing.T, launcher string)) {
	for _, launcher := range []string{"srun", "mpirun"} {
		t.Run(launcher, func(t *testing.T) {
			t.Parallel()
			test(t, "GOCOMM_LAUNCHER="+launcher)
		})
	}
}

func TestSLURMSweepTakesItsSizeFromTheAllocation(t *testing.T) {
	t.Parallel()
	underEachLauncher(t, func(t *testing.T, launcher string) {
		for _, c := range []struct {
			allocation, env, mpi string
			ranks                int
		}{
			{"--ntasks=3", "OMPI_MCA_mpi_yield_when_idle=1", "Open MPI", 3},
			{"--nodes=1 --ntasks-per-node=2", withMPICH(t), "MPICH", 2},
			{"--nodes=1", "SLURM_GPUS_ON_NODE=2", "Open MPI", 2},
		} {
			dir := t.TempDir()
			o := batch(t, dir, c.allocation+" $SCRIPTS/sweep.sbatch --backend mpi -e 32 -n 1", launcher, c.env).succeeds()
			doc := decode(t, readFile(t, dir+"/gocomm-sweep-1.json"))
			if verified(t, doc, 3); doc.Ranks != c.ranks || !strings.HasPrefix(doc.Versions.MPI, c.mpi) {
				o.fatalf("%s: %d ranks on %s, want %d on %s", c.allocation, doc.Ranks, doc.Versions.MPI, c.ranks, c.mpi)
			}
		}
	})
}

func TestSLURMProfileSavesAModel(t *testing.T) {
	t.Parallel()
	underEachLauncher(t, func(t *testing.T, launcher string) {
		dir := t.TempDir()
		batch(t, dir, "--ntasks=2 $SCRIPTS/profile.sbatch --backend mpi -e 4K", launcher).succeeds()
		launch{args: "predict 2K --routine allgather --model " + dir + "/gocomm-profile-1.json"}.run(t).succeeds()
	})
}

func TestSLURMScriptsPassTheExitCodeOn(t *testing.T) {
	t.Parallel()
	underEachLauncher(t, func(t *testing.T, launcher string) {
		sweep := "--ntasks=2 $SCRIPTS/sweep.sbatch " + threeSizes
		batch(t, t.TempDir(), sweep+"-d junk", launcher).fails(2, "unknown type")
		for _, mpi := range []string{"PATH=" + os.Getenv("PATH"), withMPICH(t)} {
			batch(t, t.TempDir(), sweep+"-T 2", launcher, mpi, simulated(currentNCCL), "SIM_FAULT=hang", "SIM_FAULT_COUNT=4096").
				fails(4, "timeout: .*every rank is alive")
		}
	})
}

func TestSLURMCheckSavesItsVerdict(t *testing.T) {
	t.Parallel()
	underEachLauncher(t, func(t *testing.T, launcher string) {
		dir := t.TempDir()
		o := batch(t, dir, "--ntasks=2 $SCRIPTS/check.sbatch --backend mpi", launcher).succeeds()
		var doc struct{ Verdict string }
		if err := json.Unmarshal(readFile(t, dir+"/gocomm-check-1.json"), &doc); err != nil || doc.Verdict != "healthy" || strings.Contains(o.stdout, "exclude") {
			o.fatalf("verdict %q, want healthy and nothing to exclude: %v", doc.Verdict, err)
		}
	})
}

// One node has no peers to be slower than, so a stand-in gives the verdict.
func TestSLURMCheckPrintsTheExcludeList(t *testing.T) {
	t.Parallel()
	underEachLauncher(t, func(t *testing.T, launcher string) {
		dir := t.TempDir()
		writeFile(t, dir+"/unhealthy", "#!/bin/sh\necho unhealthy; echo 'exclude: h3,h7'; exit 7")
		o := inSLURM(t, dir, "chmod +x unhealthy && export GOCOMM=$PWD/unhealthy && submit $SCRIPTS/check.sbatch", launcher)
		if o.prints("unhealthy\n", "sbatch --exclude=h3,h7\n"); o.code != 7 || string(readFile(t, dir+"/gocomm-check-1.exclude")) != "h3,h7\n" {
			o.fatalf("want exit code 7, and the list in a file")
		}
	})
}

func TestSLURMScriptsLaunchAlike(t *testing.T) {
	t.Parallel()
	function := func(name string) string {
		return string(regexp.MustCompile(`(?s)\nlaunch\(\) \{.*?\n\}\n`).Find(readFile(t, script(t, "slurm/"+name+".sbatch"))))
	}
	if want := function("sweep"); want == "" || function("check") != want || function("profile") != want {
		t.Error("the scripts' launch functions differ")
	}
}

func TestSrunWithoutPMI(t *testing.T) {
	t.Parallel()
	const run = " $GOCOMM --backend mpi " + oneSmallCall
	inSLURM(t, t.TempDir(), "srun -n 1"+run).succeeds().prints("1 rank on 1 host")
	o := inSLURM(t, t.TempDir(), "srun -K -n 2"+run)
	if o.saysOnce("--mpi=pmix"); o.code == 0 {
		o.fatalf("want a failure")
	}
	inSLURM(t, t.TempDir(), "srun -n 2"+run, withMPICH(t)).fails(1, "srun started 2 ranks.* sees 1")
}

// srunAndSignal sends rank 1 a signal once the sweep is stuck in its third size.
func srunAndSignal(t *testing.T, mpi, args, signal string) outcome {
	dir := t.TempDir()
	o := inSLURM(t, dir, `srun --mpi=`+mpi+` -n 2 sh -c 'echo $$ >pid$SLURM_PROCID; exec "$@"' sh $GOCOMM --output run.json `+threeSizes+args+` &
		until grep -qs '"bytes":8192' run.json; do sleep 0.1; done
		kill -`+signal+` "$(cat pid1)"; wait $!; code=$?
		while [ -e "/proc/$(cat pid1)/exe" ]; do sleep 0.1; done; exit $code`, simulated(currentNCCL), "SIM_FAULT=hang", "SIM_FAULT_COUNT=4096")
	keptTwoRows(o, dir+"/run.json", "")
	return o
}

// Without --kill-on-bad-exit, srun leaves the other ranks waiting for the dead one.
func TestSrunEndsWhenARankDies(t *testing.T) {
	t.Parallel()
	srunAndSignal(t, "pmi2", "-T 0", "KILL").fails(137, "a rank died in allreduce of 16384 bytes.*: rank 1 on n1 exited")
}

func TestSrunEndsAStoppedRank(t *testing.T) {
	t.Parallel()
	for mpi, code := range map[string]int{"pmix": 4, "pmi2": 137} {
		t.Run(mpi, func(t *testing.T) {
			t.Parallel()
			srunAndSignal(t, mpi, "-T 3", "STOP").fails(code, "timeout: .*rank 1 on n1 stopped answering")
		})
	}
}

// Stand-ins play a SLURM that hands out GPUs: all eight of each node, where four were asked for.
func TestSLURMScriptsAskForGPUsAndCPUs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Chmod(writeFile(t, dir+"/srun", "#!/bin/sh\necho \"$@\""), 0o755); err != nil {
		t.Fatal(err)
	}
	launch{program: program(t, "bash"), args: script(t, "slurm/sweep.sbatch"), env: []string{
		"PATH=" + dir + ":" + os.Getenv("PATH"), "GOCOMM=" + gocomm, "SLURM_JOB_NUM_NODES=3", "SLURM_JOB_CPUS_PER_NODE=128(x2),96",
		"SLURM_GPUS_PER_NODE=h100:4", "SLURM_GPUS_ON_NODE=8", "SLURM_JOB_GPUS=0,1,2,3,4,5,6,7",
	}}.run(t).succeeds().prints("--ntasks=12 --ntasks-per-node=4 ", "--cpus-per-task=24 --gpu-bind=none ")
}
