package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// lab is a set of scripts/netlab's hosts, capped at 200 Mbit/s.
type lab struct {
	t     *testing.T
	name  string
	hosts int
}

var labsMade atomic.Int32

func newLab(t *testing.T, hosts int) lab {
	needsRoot(t)
	l := lab{t, fmt.Sprintf("gocomm%d-%d", os.Getpid(), labsMade.Add(1)), hosts}
	t.Cleanup(func() { l.do("down") })
	l.do(fmt.Sprint("up ", hosts))
	for host := range hosts {
		l.do(fmt.Sprintf("cap h%d 200mbit", host+1))
	}
	return l
}

func (l lab) do(args string) {
	l.t.Helper()
	execute(l.t, []string{"NETLAB=" + l.name}, append([]string{script(l.t, "netlab")}, strings.Fields(args)...)...)
}

// launch has a rank on each host.
func (l lab) launch(args string) launch {
	mpirun := writeFile(l.t, l.t.TempDir()+"/mpirun", fmt.Sprintf(
		"#!/bin/sh\nunset OMPI_MCA_oob_tcp_if_include\nNETLAB=%s MPIRUN=%s exec %s run -- -x LD_PRELOAD -x HWLOC_PLUGINS_PATH -x HWLOC_COMPONENTS \"$@\"", l.name, openMPI(), script(l.t, "netlab")))
	if err := os.Chmod(mpirun, 0o755); err != nil {
		l.t.Fatal(err)
	}
	return onHost(l.hosts, args).under(mpirun)
}

// longSweep returns the flags of a sweep that times out after so many seconds without progress.
func longSweep(seconds int) string {
	return fmt.Sprint("-b 4K -e 8M -i 4K -n 5 -T ", seconds*int(slowdown))
}

// injectFault calls inject in the middle of a sweep, and waits for the message and for every rank to end.
// The times that it logs are those of docs/performance.md.
func (l lab) injectFault(inject func(running)) running {
	r := startAndAwait(l.t, l.launch(longSweep(3)), 1)
	inject(r)
	start := time.Now()
	r.await("the message", func() bool { return strings.Contains(r.stderr.String(), "gocomm: timeout") })
	named := time.Since(start)
	r.awaitNoRank()
	l.t.Logf("named after %.1f s, and no rank left after %.1f s", named.Seconds(), time.Since(start).Seconds())
	return r
}

func (l lab) awaitEmpty(r running) {
	for host := range l.hosts {
		r.await("the launcher's daemons to end", func() bool {
			return launch{program: "ip", args: fmt.Sprintf("netns pids %s-h%d", l.name, host+1)}.run(l.t).succeeds().stdout == ""
		})
	}
	if doc := decode(l.t, readFile(l.t, r.results())); doc.Complete || len(doc.Results) == 0 {
		l.t.Errorf("saved %d rows with complete %v", len(doc.Results), doc.Complete)
	}
}

func TestEightHostsNameAStoppedRank(t *testing.T) {
	t.Parallel()
	for _, rank := range []int{0, 5} {
		t.Run(fmt.Sprint(rank), func(t *testing.T) {
			t.Parallel()
			l := newLab(t, 8)
			r := l.injectFault(func(r running) { r.signal(rank, syscall.SIGSTOP) })
			r.wait().fails(4, fmt.Sprintf(`timeout: .* in .*allreduce of \d+ bytes.*: rank %d on h%d stopped answering`, rank, rank+1))
			l.awaitEmpty(r)
		})
	}
}

func TestEightHostsNameOneThatIsCutOff(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{"h5": "rank 4 on h5 stopped answering", "h1": "rank 0 on h1 lost contact with all 7 other hosts"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, 8)
			r := l.injectFault(func(running) { l.do("link " + host + " down") })
			whileCut := outcome{t: t, stderr: r.stderr.String()}
			whileCut.saysOnce("timeout")
			whileCut.saysOnce(`timeout: .* in .*allreduce of \d+ bytes.*: ` + want)
			l.do("link " + host + " up") // Open MPI's mpirun waits for its daemon there
			if o := r.wait(); o.code != 4 {
				o.fatalf("want exit code 4")
			}
			l.awaitEmpty(r)
		})
	}
}

// h2 drops the ports that its liveness channel gets, and no others.
func TestAFirewallLeavesAPlainTimeout(t *testing.T) {
	t.Parallel()
	l := newLab(t, 3)
	execute(t, nil, "ip", "-n", l.name+"-h2", "rule", "add", "ipproto", "tcp", "sport", "62000-62999", "dport", "32768-60999", "to", "10.213.0.1", "blackhole")
	job := l.launch(longSweep(2)).with(`[ $RANK != 1 ] || echo 62000 62999 >/proc/sys/net/ipv4/ip_local_port_range`)
	r := startAndAwait(t, job, 1)
	r.signal(2, syscall.SIGSTOP)
	r.end().fails(4, `timeout: .*in place\)$`)
}
