package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A sweep of three sizes, whose last has 4096 elements.
const threeSizes = "-b 4K -e 16K -f 2 -n 2 -w 1 "

func TestUsageErrorsAreSaidOnceForTheJob(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--no-such-flag":           "unknown flag --no-such-flag",
		"-d float33":               `-d/--dtype: unknown type "float33"`,
		"-b 1 -e 1G -i 1":          "more than 100000 points",
		"--routine reduce -r 3":    "--root 3: the last rank of this job is 2",
		"-G 2":                     "--cudagraph needs GPUs",
		"--timer event":            "--timer event needs GPUs",
		"--output /no/such/x.json": `cannot write "/no/such/x.json": no such file`,
		"--output x.xlsx":          "must end in .json",
	} {
		t.Run(args, func(t *testing.T) {
			if o := onHost(3, args).run(t).fails(2, want); o.stdout != "" {
				o.fatalf("want nothing on stdout")
			}
		})
	}
}

func TestRanksWithDifferentOptions(t *testing.T) {
	t.Parallel()
	onHost(3, "").with(`[ $RANK = 0 ] || set -- "$@" -n 3`).run(t).fails(2, "ranks 1-2 on .*options differ")
	onHost(3, "").with(`[ $RANK != 2 ] || set -- "$@" -n x`).run(t).fails(2, "rank 2 on .*--iters")
}

func TestWrongDataNamesTheRankAndIndex(t *testing.T) {
	t.Parallel()
	for name, on := range faultyBackends {
		t.Run(name, func(t *testing.T) {
			fault := []string{"SIM_FAULT=wrong", "SIM_FAULT_RANK=2", "SIM_FAULT_COUNT=2048"}
			o := on(3, threeSizes+"--format json", fault...).run(t).
				fails(8, `wrong data in allreduce of 8192 bytes .*1 element on rank 2 on .* index 1024: got `)
			var wrong []int64
			for _, row := range decode(t, []byte(o.stdout)).Results {
				wrong = append(wrong, *row.Wrong)
			}
			if !slices.Equal(wrong, []int64{0, 1, 1}) {
				t.Errorf("wrong elements by row: %v", wrong)
			}
			on(3, threeSizes+"-c 0", fault...).run(t).succeeds()
		})
	}
}

func TestWrongDataIsSaidEvenIfTheRunThenHangs(t *testing.T) {
	t.Parallel()
	o := onGPU(2, threeSizes+"-T 2").with(`export SIM_FAULT_RANK=$RANK; [ $RANK = 0 ] && export SIM_FAULT=wrong || export SIM_FAULT=hang SIM_FAULT_COUNT=4096`).run(t)
	o.saysOnce("wrong data in allreduce of 4096 bytes")
	o.saysOnce("timeout")
}

func TestWrongDataIsFoundInEveryRoutine(t *testing.T) {
	t.Parallel()
	o := onGPU(3, "--routine all -d all -o all --placement both -r 1 -b 999 -e 999 -n 1 -w 0 --format json", "SIM_FAULT=wrong", "SIM_FAULT_RANK=1").
		run(t).fails(8, "wrong data")
	rows := decode(t, []byte(o.stdout)).Results
	for _, row := range rows {
		if *row.Wrong == 0 {
			t.Errorf("missed in %s %s", row.Routine, row.DType)
		}
	}
	if len(rows) != everyCombination {
		t.Errorf("%d rows", len(rows))
	}
}

// failsKeepingTwoRows injects the fault in the last of three sizes.
func failsKeepingTwoRows(t *testing.T, l launch, code int, pattern string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.json")
	l.args += " " + threeSizes + "--output " + path
	l.env = append(l.env, "SIM_FAULT_COUNT=4096")
	l.run(t).fails(code, pattern)
	if doc := decode(t, readFile(t, path)); doc.Complete || !slices.Equal(sizesOf(doc), []int64{4096, 8192}) {
		t.Errorf("saved sizes %v with complete %v", sizesOf(doc), doc.Complete)
	}
}

func TestAHangEndsWithExit4(t *testing.T) {
	t.Parallel()
	for name, on := range faultyBackends {
		t.Run(name, func(t *testing.T) {
			failsKeepingTwoRows(t, on(3, "-T 2", "SIM_FAULT=hang", "SIM_FAULT_RANK=1"), 4, "timeout: no progress for 2 s in allreduce of 16384 bytes.*every rank is alive.*usual causes")
		})
	}
}

func TestAFailedCallOnOneRankEndsTheJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		launch
		want string
	}{
		"MPI":  {withMPIFaults(3, "-T 0", "SIM_FAULT=refuse", "SIM_FAULT_RANK=1"), "rank 1 on .*allreduce of 16384 bytes.*MPI_ERR_COUNT"},
		"NCCL": {onGPU(2, "", "SIM_FAULT=refuse"), "rank 0 on .*allreduce of 16384 bytes.*simulated refusal"},
		"on several ranks at once": {
			onGPU(4, "", "SIM_FAULT=refuse").with(`[ $RANK -lt 2 ] && export SIM_FAULT_RANK=9 || export SIM_FAULT_RANK=$RANK`),
			"rank [23] on .*simulated refusal",
		},
		"before a short timeout": {onGPU(2, "-T 4", "SIM_FAULT=async", "SIM_FAULT_RANK=1"), "network failure"},
		"asynchronous":           {onGPU(2, "", "SIM_FAULT=async", "SIM_FAULT_RANK=1"), "rank 1 on .*asynchronous NCCL error.*network failure"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failsKeepingTwoRows(t, c.launch, 1, c.want)
		})
	}
}

func TestProgressInsideALongBatchCounts(t *testing.T) {
	t.Parallel()
	const fourSeconds = "SIM_CALL_US=100000"
	for name, l := range map[string]launch{
		"mpi":      withMPIFaults(2, "-n 40", fourSeconds),
		"nccl":     onGPU(2, "-n 40", fourSeconds),
		"in graph": onGPU(2, "-n 30 -G 1", fourSeconds),
		"replays":  onGPU(2, "-n 1 -G 40", fourSeconds),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l.args += " -b 4K -e 4K -w 1 -T 2"
			doc, _ := l.measure(t)
			verified(t, doc, 1)
		})
	}
}

func TestStartUpHasItsOwnDeadline(t *testing.T) {
	t.Parallel()
	doc, _ := onHost(2, "-e 4K -n 1 -T 2").with(`[ $RANK = 0 ] || sleep 4`).measure(t)
	verified(t, doc, 1)
	onHost(2, "--startup-timeout 1").with(`[ $RANK = 0 ] || exec sleep 200`).run(t).fails(4, "timeout: .* 1 s in start-up")
}

// These timeouts leave MPI time to start on a busy machine.
func TestConnectingIsPartOfStartUp(t *testing.T) {
	t.Parallel()
	onGPU(2, "--startup-timeout 8", "SIM_FAULT=init-hang").run(t).fails(4, "timeout: .* 8 s in start-up")
	onGPU(2, "-e 4K -T 1 --startup-timeout 8", "SIM_FAULT=hang", "SIM_FAULT_COUNT=1").run(t).fails(4, "8 s in start-up, making the first connections for allreduce")
}

func TestMemoryThatOneRankLacksEndsTheSweep(t *testing.T) {
	t.Parallel()
	const sweep = "--routine broadcast -b 1M -e 64G -f 16 -n 1 -w 0"
	for name, c := range map[string]struct {
		launch
		rows int
		want string
	}{
		"GPU":        {onGPU(2, sweep).with(`[ $RANK = 0 ] || export SIM_MEMORY=100000000`), 2, "256 MiB or more .*rank 1 on .*GPU memory"},
		"cuMemAlloc": {onGPU(2, sweep, "SIM_ALLOC_LIMIT=10000000"), 1, "16 MiB or more .*GPU memory"},
		"ulimit":     {onHost(2, sweep).with(`[ $RANK = 0 ] || ulimit -v 4000000`), 3, "4 GiB or more .*host memory"},
		"host":       {onHost(2, "-b 1M -e 64T -f 67108864 -n 1"), 1, "64 TiB or more .*host memory for 2 ranks"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "ulimit" && strings.Contains(os.Getenv("GOFLAGS"), "-asan") {
				t.Skip("AddressSanitizer reserves terabytes of address space")
			}
			doc, o := c.measure(t)
			o.saysOnce("warning: the sweep ends early: .*" + c.want)
			if len(doc.Results) != c.rows || doc.Complete || len(doc.Skipped) != 1 || !strings.Contains(doc.Skipped[0].Reason, "memory") {
				t.Errorf("%d rows, complete %v, skipped %+v", len(doc.Results), doc.Complete, doc.Skipped)
			}
		})
	}
	for name, on := range backends {
		t.Run("nothing fits/"+name, func(t *testing.T) { on(2, "-b 64T").run(t).fails(1, "nothing to measure: .*not enough") })
	}
}
