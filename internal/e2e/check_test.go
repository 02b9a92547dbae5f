package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gocomm/internal/results"
)

// lenientThresholds puts the ideals below the speed of checkOn's links.
const lenientThresholds = "--tolerance 60 --intra-bw 0.001 --inter-bw 0.001"

// checkOn runs the check on simulated hosts, whose links are slow enough for their times to be steady.
// faults is shell code for a case statement over "h2:3", a host and a rank.
func checkOn(hosts, ranks int, args, faults string) launch {
	return onGPU(ranks, "check --format json "+lenientThresholds+" "+args, "SIM_MBPS=20", "SIM_FAULT_RANK=-1").
		across(hosts).with("export SLURMD_NODENAME=$HOST; case $HOST:$RANK in " + faults + " esac")
}

// concludes requires an exit code and a list of suspects.
func (o outcome) concludes(code int, exclude string) (doc results.Check) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &doc); err != nil || o.code != code || doc.Exclude != exclude {
		o.fatalf("want exit code %d and suspects %q (%v)", code, exclude, err)
	}
	if code != 0 {
		o.fails(code, "the verdict is "+doc.Verdict)
	}
	return doc
}

func finds(t *testing.T, doc results.Check, code, pattern string) {
	t.Helper()
	matches := regexp.MustCompile(pattern).MatchString
	if !slices.ContainsFunc(doc.Findings, func(f results.Finding) bool { return f.Code == code && matches(f.Message) }) {
		t.Errorf("no %s finding matches %q in %+v", code, pattern, doc.Findings)
	}
}

// clusterTurns limits how many simulated clusters run at once. Their links sleep, but their ranks need the CPU on time.
var clusterTurns = make(chan struct{}, runtime.GOMAXPROCS(0)+1)

func awaitTurn(t *testing.T) {
	clusterTurns <- struct{}{}
	t.Cleanup(func() { <-clusterTurns })
}

// These compare speeds, so the other tests wait.
func TestSimulatedClusters(t *testing.T) {
	t.Run("hosts at fault", func(t *testing.T) {
		t.Parallel()
		checkNamesTheHostsAtFault(t)
	})
	for name, test := range map[string]func(*testing.T){
		"healthy":             checkPassesAHealthyClusterAndSavesItsVerdict,
		"a NIC at a fifth":    checkFillsANIC,
		"shared ports":        checkFindsDeadPortsThatGPUsShare,
		"two NVLink domains":  checkKeepsNVLinkAndNICsApart,
		"broken hardware":     checkNamesHostsWithBrokenHardware,
		"unreadable hardware": checkDoesNotPassUnreadableHardware,
		"README":              readmeExamplesGiveTheirExitCodes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			awaitTurn(t)
			test(t)
		})
	}
}

func checkPassesAHealthyClusterAndSavesItsVerdict(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "check")
	args := strings.ReplaceAll("--output @.json --output @.csv --output @.prom --output @.html", "@", saved)
	o := checkOn(3, 6, args, "h2:*) export SIM_NET=IB/0 NCCL_P2P_DISABLE=1;; h3:4) export NCCL_DEBUG=INFO;;").run(t)
	doc := o.concludes(0, "")
	if len(doc.Pairs) < 3*2*2 || doc.Typical.Host == nil || doc.Job[0].Ranks != 6 || !*doc.Hosts[0].GPUDirect || doc.Hosts[0].Transport != "IB" {
		o.fatalf("want every pair on both local ranks both ways, the hosts, the job and the transport")
	}
	if busBW := *doc.Typical.Pair; busBW > 0.020 {
		t.Errorf("%g GB/s is more than the simulated link carries", busBW)
	}
	finds(t, doc, "no-gpudirect", "^on h2,")
	finds(t, doc, "costly-setting", "^on h2, NCCL_P2P_DISABLE=1")
	if !strings.Contains(o.stderr, "NCCL INFO rank 4") || strings.Contains(o.stderr, "NCCL INFO rank 5") {
		o.fatalf("want NCCL's log from the one rank that asked for it")
	}
	if again := (launch{args: "check --format json --from " + saved + ".json"}).run(t).succeeds(); again.stdout != o.stdout {
		again.fatalf("want the saved check judged the same")
	}
	launch{args: "check --format json --tolerance 60 --from " + saved + ".csv"}.run(t).concludes(0, "")
	finds(t, launch{args: "check --format json --min-busbw 1 --from " + saved + ".json"}.run(t).concludes(7, ""), "below-min-busbw", "whole job")
	if page := string(readFile(t, saved+".html")); !strings.Contains(page, "without GPUDirect RDMA") {
		t.Error("the page lacks the findings")
	}
	launch{args: "report " + saved + ".json"}.run(t).succeeds()
	if metrics := string(readFile(t, saved+".prom")); !strings.Contains(metrics, "\ngocomm_check_healthy 1\n") {
		t.Error(metrics)
	}
}

func checkNamesTheHostsAtFault(t *testing.T) {
	type fault struct{ where, settings, code, message string }
	for name, c := range map[string]struct {
		hosts, ranks, exit int
		nccl, timeout      string
		faults             []fault
	}{
		"by themselves, under an NCCL that blocks": {4, 12, 7, oldestNCCL, "30", []fault{
			{"h1:1", "SIM_INIT_ERROR=803", "failing-host", "^h1 .*rank 1: .*DRIVER_MISMATCH.* local rank 1$"},
			{"h2:*", "SIM_GPUS=2", "failing-host", "^h2 .*no GPU of its own.* local rank 2$"},
			{"h3:6", "SIM_MBPS=1 SIM_NET_MBPS=20", "slow-host", "^h3 is slow .* local rank 0$"},
		}},
		"by being slow or wrong": {4, 8, 8, nccl218, "30", []fault{
			{"h2:3", "SIM_NET_MBPS=1", "slow-host", "^h2 is slow on local rank 1 against 2 good partners"},
			{"h3:5", "SIM_FAULT=wrong", "wrong-data", "^h3 gives wrong data .*1 wrong element on rank 5.* local rank 1$"},
		}},
		"by hanging or failing": {5, 5, 7, currentNCCL, "3", []fault{
			{"h1:*", "SIM_FAULT=setup-hang", "failing-host", "^h1 .*NVIDIA driver: timed out"},
			{"h2:*", "SIM_FAULT=init-hang", "failing-host", "^h2 fails .*connecting: timed out after [3-9] s"},
			{"h3:*", "SIM_FAULT=async", "failing-host", "^h3 fails .*network failure"},
		}},
		"by hanging in pairs": {3, 3, 7, currentNCCL, "3", []fault{
			{"h2:*", "SIM_FAULT=hang SIM_FAULT_RANKS=2", "failing-host", "^h2 fails against 2 good partners"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			awaitTurn(t)
			var cases string
			var hosts []string
			for _, f := range c.faults {
				cases, hosts = cases+f.where+") export "+f.settings+";; ", append(hosts, f.where[:2])
			}
			l := checkOn(c.hosts, c.ranks, "-T "+c.timeout, cases)
			l.env = append(l.env, simulated(c.nccl))
			doc := l.run(t).concludes(c.exit, strings.Join(hosts, ","))
			for _, f := range c.faults {
				finds(t, doc, f.code, f.message)
			}
			if doc.Typical.Job == nil {
				t.Errorf("the hosts that work were not measured together: %+v", doc.Job)
			}
		})
	}
}

func TestCheckOnHostMemory(t *testing.T) {
	t.Parallel()
	if o := (launch{ranks: 2, args: "check"}).run(t).succeeds(); !strings.HasPrefix(o.stdout, "healthy: 2 ranks on 1 host") || strings.Contains(o.stdout, "exclude") {
		o.fatalf("want a healthy verdict, and no exclude list")
	}
	launch{args: "check"}.run(t).fails(1, "inconclusive")

	l := launch{ranks: 3, args: "check --backend mpi --tolerance 95"}.across(3).
		with("export LD_PRELOAD=" + filepath.Join(built, "mpi_faults.so") + " SIM_FAULT=wrong SIM_FAULT_RANK=1; [ $RANK = 0 ] || unset NCCL_SOCKET_IFNAME")
	hostname, _ := os.Hostname()
	o := l.run(t).fails(8, "wrong data")
	if !strings.Contains(o.stdout, "names literally: "+hostname+"#2\n") || strings.Contains(o.stdout, "exclude:") {
		o.fatalf("want the second of the hosts that share a name")
	}
	if o.prints("NCCL_SOCKET_IFNAME: lo, where"); strings.Contains(o.stdout, "NICs:") {
		o.fatalf("NCCL's settings chose the NICs of MPI")
	}
}

func TestCheckRefusesWhatNoHostIsToBlameFor(t *testing.T) {
	t.Parallel()
	checkOn(2, 4, "", "*) export SIM_GPUS=1;;").run(t).fails(1, "each of the 2 hosts has 1 usable GPU for 2 ranks.*-np 2 --map-by ppr:1:node")
	onGPU(2, "check", "SIM_INIT_ERROR=803").run(t).fails(1, "driver does not work")
	onGPU(2, "check --output check.png").run(t).fails(2, `\.prom`)
	onGPU(2, "check --baseline nowhere.json").run(t).fails(2, "cannot read")
}

// The fault is the simulated NVLink's own: it carries far less than NVML says.
func TestARepeatedCheckKeepsItsWorstIntervalWhenStopped(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "check.json")
	p := onGPU(2, "check --duration 1h --output "+saved, "SIM_MBPS=20").start(t)
	read := func() (doc results.Check) {
		text, _ := os.ReadFile(saved)
		_ = json.Unmarshal(text, &doc) // there may be no file yet
		return doc
	}
	for len(read().Intervals) < 2 && p.ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	o, doc := p.wait(), read()
	if finds(t, doc, "far-below-ideal", `ideal 450.00 GB/s \(NVLink\)`); doc.Complete || doc.WorstInterval == 0 || len(o.messages("progress: in interval 1")) != 1 {
		o.fatalf("want an unfinished check with a worst interval, got %+v", doc)
	}
}

// This compares the speeds of real TCP links, so it runs alone.
func TestCheckNamesACappedHost(t *testing.T) {
	l := newLab(t, 4)
	l.do("cap h3 40mbit")
	job := l.launch("")
	job.args = "check --backend mpi --tolerance 60 --format json"
	job.run(t).concludes(7, "h3")
}

func TestCheckEndsWhenMPIStopsAnswering(t *testing.T) {
	t.Parallel()
	// Even a slow machine reaches this count, which is that of the check's smallest call.
	l := withMPIFaults(2, "", "SIM_FAULT=hang", "SIM_FAULT_RANK=1", "SIM_FAULT_COUNT=16384")
	saved := filepath.Join(t.TempDir(), "check.json")
	l.args = "check --backend mpi -T 2 --output " + saved
	l.run(t).fails(4, "timeout: .*the check of each host by itself, round 1")
	finds(t, launch{args: "check --format json --from " + saved}.run(t).concludes(1, ""), "unjudged", "has not finished: .*timeout")
}
