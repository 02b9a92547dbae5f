package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const smallPlan = "plan --graph testdata/plan/fusion.json --device-memory 80G --model "

// inEveryFormat returns files in a new folder, and the flags that save to them.
func inEveryFormat(t *testing.T) (files []string, flags string) {
	dir := t.TempDir()
	for _, extension := range []string{".json", ".csv", ".txt", ".html"} {
		files = append(files, dir+"/run"+extension)
	}
	return files, " --output " + strings.Join(files, " --output ")
}

func contentsOf(t *testing.T, files []string) (texts [][]byte) {
	for _, file := range files {
		texts = append(texts, readFile(t, file))
	}
	return texts
}

func stillHold(t *testing.T, files []string, suffix string, texts [][]byte) {
	t.Helper()
	for i, file := range files {
		if got := readFile(t, file+suffix); !bytes.Equal(got, texts[i]) {
			t.Errorf("%s%s holds %.300s", file, suffix, got)
		}
	}
}

func saysIncomplete(file string) bool {
	text, _ := os.ReadFile(file)
	return regexp.MustCompile(`"complete":false|incomplete|</b> failed: `).Match(text)
}

func TestFailedRunsKeepTheLastResult(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, args := range map[string]string{
		"benchmark": "-b 1K -e 1K -n 1",
		"profile":   "profile --routine allreduce -e 16 --budget 0.1",
		"replay":    "-n 1 --patternfile " + writeFile(t, dir+"/job.csv", "routine,TOTALBYTES\nallreduce,1K\n"),
		"plan":      smallPlan + writeFile(t, dir+"/model.csv", "bytes,time_us\n8,1\n1G,100\n") + " --run --steps 1 --scale 0.0001",
	} {
		t.Run(name, func(t *testing.T) {
			files, flags := inEveryFormat(t)
			onHost(0, args+flags).run(t).succeeds()
			good := contentsOf(t, files)
			withoutMPI(t, "ideal --ranks 2 --intra-bw 1 --output", files[0]).fails(2, "holds a measurement")
			onGPU(0, args+flags, "SIM_INIT_ERROR=999").run(t).fails(1, "cuInit")
			onHost(0, args+flags, "WORLD_SIZE=2", "RANK=0").run(t).fails(1, "WORLD_SIZE is 2")
			stillHold(t, files, ".previous", good)
			for _, file := range files {
				if !saysIncomplete(file) {
					t.Errorf("%s holds %.300s", file, readFile(t, file))
				}
			}
		})
	}
}

func TestARunThatStopsInStartUpKeepsTheLastResult(t *testing.T) {
	t.Parallel()
	path := writeFile(t, t.TempDir()+"/run.json", "precious")
	late := onHost(2, "--startup-timeout 2 --output "+path).with(`[ $RANK = 0 ] || exec sleep 60`)
	late.run(t).fails(4, "start-up")
	if doc := decode(t, readFile(t, path)); doc.Complete || !strings.Contains(doc.Error, "start-up") {
		t.Errorf("after a timeout: %+v", doc)
	}
	onHost(0, "-g 2 --output "+path, "GOCOMM_MPIRUN=/absent").run(t).fails(1, "/absent")
	if doc := decode(t, readFile(t, path)); !strings.Contains(doc.Error, "/absent") {
		t.Errorf("with no mpirun: %+v", doc)
	}
	stillHold(t, []string{path}, ".previous", [][]byte{[]byte("precious")})
}

func TestAnInterruptedRunDoesNotDisplaceACompleteOne(t *testing.T) {
	t.Parallel()
	for _, mpirun := range []string{openMPI(), "mpirun.mpich"} {
		if _, err := exec.LookPath(mpirun); err != nil {
			t.Skip(err)
		}
		files, flags := inEveryFormat(t)
		onHost(0, "-b 1K -e 1K -n 1"+flags).run(t).succeeds()
		good := contentsOf(t, files)
		p := onHost(0, "-g 2 -b 1K -e 64M -i 1K"+flags, "GOCOMM_MPIRUN="+mpirun).start(t)
		p.await("the second row", func() bool { return bytes.Contains(readFile(t, files[0]), []byte(`"bytes":2048`)) })
		if err := p.Process.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		p.wait().fails(130, "stopped by a signal")
		partial := contentsOf(t, files)
		onHost(0, "-b 64T"+flags).run(t).fails(1, "nothing to measure")
		stillHold(t, files, ".previous", good)
		stillHold(t, files, ".incomplete", partial)
	}
}

func TestARefusedOrSuccessfulRunLeavesNoOtherFile(t *testing.T) {
	t.Parallel()
	path := writeFile(t, t.TempDir()+"/run.json", "precious")
	onHost(0, "--routine broadcast --root 3 --output "+path).run(t).fails(2, "--root 3")
	onHost(0, "--patternfile - --output "+path).with("exec <"+path).run(t).fails(2, "would overwrite the input")
	stillHold(t, []string{path}, "", [][]byte{[]byte("precious")})
	onHost(0, "-b 1K -e 1K -n 1 --output "+path).run(t).succeeds()
	if all, _ := filepath.Glob(path + "*"); len(all) != 1 {
		t.Errorf("left %v", all)
	}
}

func TestTheStandInsJSONTellsOfARunThatNeverBegan(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := writeFile(t, dir+"/run.json", "precious")
	if err := os.Symlink(gocomm, dir+"/all_reduce_perf"); err != nil {
		t.Fatal(err)
	}
	l := onHost(0, "-J "+path, "WORLD_SIZE=2")
	l.program = dir + "/all_reduce_perf"
	if o := l.run(t).fails(1, "WORLD_SIZE"); o.stdout != "" || !bytes.Contains(readFile(t, path+".0"), []byte(`"errors":["WORLD_SIZE`)) {
		o.fatalf("want no table, and the error in the JSON")
	}
	stillHold(t, []string{path}, "", [][]byte{[]byte("precious")})
}

func TestAClosedPipeLosesNoRows(t *testing.T) {
	t.Parallel()
	for _, ranks := range []string{"1", "2"} {
		path := t.TempDir() + "/run.json"
		script := writeFile(t, t.TempDir()+"/run.sh", `"$@" 2>&1 | true`)
		launch{program: "sh", args: script + " " + gocomm + " --backend mpi -b 1K -e 40K -i 1K -n 1 -g " + ranks + " --output " + path}.run(t)
		verified(t, decode(t, readFile(t, path)), 40)
	}
}
