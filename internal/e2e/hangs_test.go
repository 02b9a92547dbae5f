package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// keptTwoRows requires a failed job whose file has the finished rows, and an error that starts so.
func keptTwoRows(o outcome, path, cause string) {
	o.t.Helper()
	if doc := decode(o.t, readFile(o.t, path)); o.code == 0 || doc.Complete || len(doc.Results) != 2 || !strings.HasPrefix(doc.Error, cause) {
		o.fatalf("want a failure, two rows and the error %q, got %+v", cause, doc)
	}
}

// running is a job whose ranks have left their process IDs in a folder, beside its results.
type running struct {
	*process
	dir string
}

// startAndAwait returns once so many rows are on disk.
func startAndAwait(t *testing.T, l launch, rows int) running {
	t.Helper()
	dir := t.TempDir()
	l.args += " --output " + dir + "/run.json"
	r := running{l.with(strings.TrimPrefix(l.each+"; echo $$ >"+dir+"/pid$RANK", "; ")).start(t), dir}
	r.await("saved rows", func() bool {
		text, err := os.ReadFile(r.results())
		return err == nil && len(decode(t, text).Results) >= rows // whenever the file exists, it must be whole
	})
	return r
}

// stuck starts a job whose third size hangs on rank 0.
func stuck(t *testing.T, l launch) running {
	t.Helper()
	l.args, l.env = l.args+" "+threeSizes, append(l.env, "SIM_FAULT=hang", "SIM_FAULT_COUNT=4096")
	return startAndAwait(t, l, 2)
}

func (r running) results() string { return r.dir + "/run.json" }

func (r running) pid(rank int) int {
	r.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(string(readFile(r.t, fmt.Sprint(r.dir, "/pid", rank)))))
	if err != nil {
		r.t.Fatal(err)
	}
	return pid
}

func (r running) signal(rank int, signal syscall.Signal) {
	r.t.Helper()
	if err := syscall.Kill(r.pid(rank), signal); err != nil {
		r.t.Fatal(err)
	}
}

// awaitNoRank counts a zombie as gone: reaping it is up to the machine's init.
func (r running) awaitNoRank() {
	r.t.Helper()
	files, _ := filepath.Glob(r.dir + "/pid*")
	for rank := range files {
		link := fmt.Sprintf("/proc/%d/exe", r.pid(rank))
		r.await(fmt.Sprint("the end of rank ", rank), func() bool {
			path, _ := os.Readlink(link)
			return path != gocomm
		})
	}
}

func (r running) end() outcome {
	r.t.Helper()
	o := r.wait()
	r.awaitNoRank()
	return o
}

func TestAStoppedRankIsNamedUnderEveryMPI(t *testing.T) {
	t.Parallel()
	launchers := map[string]func(*testing.T) string{"Open MPI": func(*testing.T) string { return openMPI() }}
	for name, find := range otherMPIs {
		launchers[strings.Trim(name, " .")] = find
	}
	for name, find := range launchers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := stuck(t, withMPIFaults(2, "-T 3").under(find(t)))
			r.signal(0, syscall.SIGSTOP)
			keptTwoRows(r.end().fails(4, `timeout: .* 3 s in allreduce of 16384 bytes.*: rank 0 on \S+ stopped answering`), r.results(), "")
		})
	}
}

func TestRanksBlockedInNCCLNameSeveralStoppedOnes(t *testing.T) {
	t.Parallel()
	r := stuck(t, onGPU(4, "-T 3 --format json").across(2))
	r.signal(1, syscall.SIGSTOP)
	r.signal(3, syscall.SIGSTOP)
	o := r.end().fails(4, `timeout: .*16384 bytes.*: ranks 1, 3 on \S+ stopped answering`)
	if keptTwoRows(o, r.results(), "timeout"); len(decode(t, []byte(o.stdout)).Results) != 2 {
		o.fatalf("want the rows on stdout too")
	}
}

func TestFailuresOnSeveralHostsGetOneMessage(t *testing.T) {
	t.Parallel()
	l := onGPU(4, "", "SIM_FAULT=async").across(4).with(`[ $RANK -lt 2 ] && export SIM_FAULT_RANK=9 || export SIM_FAULT_RANK=$RANK`)
	failsKeepingTwoRows(t, l, 1, "rank [23] on .*asynchronous NCCL error")
}

func TestARankThatDiesEndsTheJob(t *testing.T) {
	t.Parallel()
	for rank := range 2 {
		r := stuck(t, withMPIFaults(2, "-T 0"))
		r.signal(rank, syscall.SIGKILL)
		keptTwoRows(r.end(), r.results(), "")
	}
}

func TestASignalEndsTheJobAndKeepsTheResults(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		for _, target := range []string{"mpirun", "rank 0", "rank 1"} {
			t.Run(fmt.Sprint(target, " ", signal), func(t *testing.T) {
				t.Parallel()
				r, cause := stuck(t, withMPIFaults(2, "-T 0")), ""
				switch target {
				case "rank 0":
					r.signal(0, signal)
					cause = fmt.Sprintf("stopped by a signal (%s)", signal)
				case "rank 1":
					r.signal(1, signal)
				default:
					if err := r.Process.Signal(signal); err != nil {
						t.Fatal(err)
					}
				}
				keptTwoRows(r.end(), r.results(), cause)
			})
		}
	}
}

// sockets returns the lines of ss about a rank's TCP sockets.
func (r running) sockets(rank int, options string) []string {
	r.t.Helper()
	text, err := exec.Command(program(r.t, "ss"), "-tnpHO", options).Output()
	if err != nil {
		r.t.Fatal(err)
	}
	return regexp.MustCompile(fmt.Sprintf(`(?m)^.*pid=%d,.*$`, r.pid(rank))).FindAllString(string(text), -1)
}

func TestTheLivenessChannelStaysOnLoopback(t *testing.T) {
	t.Parallel()
	r := stuck(t, withMPIFaults(2, "-T 0"))
	if ports := r.sockets(1, "-l"); len(ports) != 1 || !strings.Contains(ports[0], " 127.0.0.1:") {
		t.Errorf("want one port, on loopback: %q", ports)
	}
}

func TestTheLivenessChannelIsSilentWhileMeasuring(t *testing.T) {
	t.Parallel()
	r := startAndAwait(t, withMPIFaults(2, "-b 4K -e 4M -i 4K -n 2 -w 0", "SIM_CALL_US=20000"), 1)
	segments := func() []string {
		return slices.Sorted(slices.Values(regexp.MustCompile(` segs_(in|out):\d+`).FindAllString(strings.Join(r.sockets(0, "-i"), ""), -1)))
	}
	rows := func() int { return len(decode(t, readFile(t, r.results())).Results) }
	before, rowsBefore := segments(), rows()
	r.await("more rows", func() bool { return rows() > rowsBefore })
	if after := segments(); len(before) < 4 || !slices.Equal(before, after) {
		t.Errorf("segments went from %q to %q", before, after)
	}
}

func TestOneRankCanTurnTheLivenessChannelOff(t *testing.T) {
	t.Parallel()
	l := withMPIFaults(2, "-T 2")
	r := stuck(t, l.with(l.each+"; [ $RANK = 0 ] || export GOCOMM_ROLL_CALL=off"))
	if ports := r.sockets(0, "-l"); ports != nil {
		t.Errorf("rank 0 listens: %q", ports)
	}
	r.end().fails(4, `timeout: .*in place\)$`)
}
