package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gocomm/internal/results"
)

// slowdown multiplies the time limits, which a binary built with a sanitizer would reach while it is sound.
var slowdown = func() time.Duration {
	if flags := os.Getenv("GOFLAGS"); strings.Contains(flags, "-race") || strings.Contains(flags, "-asan") {
		return 4
	}
	return 1
}()

// hangLimit is far beyond what any launch takes. Reaching it means that the job hung.
var hangLimit = slowdown * 4 * time.Minute

// awaitLimit is shorter, so that a rank that lingers is seen before hangLimit ends it.
var awaitLimit = hangLimit / 2

// launch describes a job.
type launch struct {
	mpirun  string // Open MPI's by default
	ranks   int    // 0 starts the program with no launcher
	program string // gocomm by default
	args    string
	env     []string
	dir     string // the working folder; by default, this one
	// each is shell code that every rank runs first, with its number in $RANK.
	each string
	// hosts is how many Open MPI takes there to be, all on loopback. Ranks fill them in order.
	hosts int
}

// onHost and onGPU choose the backend. The GPU is simulated, and found the way a real one is.
func onHost(ranks int, args string, env ...string) launch {
	return launch{ranks: ranks, args: args + " --backend mpi", env: env}
}

func onGPU(ranks int, args string, env ...string) launch {
	return launch{ranks: ranks, args: args, env: append([]string{simulated(currentNCCL)}, env...)}
}

var backends = map[string]func(int, string, ...string) launch{"mpi": onHost, "nccl": onGPU}

func simulated(nccl string) string {
	return "LD_LIBRARY_PATH=" + filepath.Join(built, "cuda") + ":" + filepath.Join(built, nccl)
}

// withMPIFaults preloads testdata/mpi_faults.c, which takes the simulated GPU's SIM_ variables.
func withMPIFaults(ranks int, args string, env ...string) launch {
	l := onHost(ranks, args, env...)
	l.each = "export LD_PRELOAD=" + filepath.Join(built, "mpi_faults.so")
	return l
}

var faultyBackends = map[string]func(int, string, ...string) launch{"mpi": withMPIFaults, "nccl": onGPU}

func (l launch) with(each string) launch {
	l.each = each
	return l
}

func (l launch) under(mpirun string) launch {
	l.mpirun = mpirun
	return l
}

func (l launch) across(hosts int) launch {
	l.hosts = hosts
	return l
}

// hostOptions start a daemon for each host on this machine. $HOST is the name that it was given.
func (l launch) hostOptions(t *testing.T) []string {
	agent := filepath.Join(t.TempDir(), "agent")
	script := `#!/bin/sh
export HOST=$1 NCCL_HOSTID=$1 TMPDIR=$(dirname "$0")/$1 && mkdir "$TMPDIR" && shift && exec sh -c "$*"`
	if err := os.WriteFile(agent, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	var hosts []string
	for host := range l.hosts {
		hosts = append(hosts, fmt.Sprintf("h%d:%d", host+1, l.ranks/l.hosts))
	}
	return []string{
		"--host", strings.Join(hosts, ","), "--bind-to", "none", "--mca", "plm_rsh_agent", agent, "--mca", "plm_rsh_no_tree_spawn", "1",
		"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo", "--mca", "mpi_yield_when_idle", "1", "--mca", "rtc", "^hwloc",
		"--mca", "if_base_do_not_resolve", "1",
	}
}

// cleanEnvironment keeps the user's settings out, and all traffic on loopback or shared memory.
func cleanEnvironment(home string) []string {
	ours := regexp.MustCompile(`^(NCCL_|GOCOMM_|SIM_|SLURM_|PMI|CUDA_VISIBLE_DEVICES|CONDA_PREFIX|VIRTUAL_ENV|PYTHONPATH)`)
	return append(slices.DeleteFunc(os.Environ(), ours.MatchString), "HOME="+home,
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
		"OMPI_MCA_oob_tcp_if_include=lo", "PRTE_MCA_if_include=lo", "HYDRA_IFACE=lo", "I_MPI_HYDRA_IFACE=lo",
		"UCX_TLS=self,sm", "I_MPI_FABRICS=shm", "NCCL_SOCKET_IFNAME=lo")
}

// sideBySide lets many jobs share a few cores.
func sideBySide(t *testing.T) []string {
	temporary, err := os.MkdirTemp(built, "") //nolint:usetesting // t.TempDir's name can be too long for a socket's
	if err != nil {
		t.Fatal(err)
	}
	return []string{
		// Two of Open MPI's launchers race to make and remove a session folder that they share.
		"TMPDIR=" + temporary,
		// A rank takes any core, and gives it up while it waits.
		"OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none", "I_MPI_PIN=off",
		"OMPI_MCA_mpi_yield_when_idle=1", "I_MPI_THREAD_YIELD=2", "I_MPI_SPIN_COUNT=1", "LD_PRELOAD=" + filepath.Join(built, "sleepy_mpi.so"),
		// A short launch would spend much of its time on hwloc's probing of devices, and on PMIx's shared memory.
		"HWLOC_PLUGINS_PATH=" + os.DevNull, "HWLOC_COMPONENTS=-linux:pci,-linux:io", "PMIX_MCA_gds=hash",
	}
}

func openMPI() string {
	if path, err := exec.LookPath("mpirun.openmpi"); err == nil {
		return path
	}
	path, _ := exec.LookPath("mpirun")
	return path
}

// process is a job that has been started.
type process struct {
	*exec.Cmd
	t              *testing.T
	ctx            context.Context
	stdout, stderr transcript
}

// transcript is output that a test may read while the job runs.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(text)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (l launch) start(t *testing.T) *process {
	t.Helper()
	command := append([]string{cmp.Or(l.program, gocomm)}, strings.Fields(l.args)...)
	if l.each != "" {
		command = append([]string{"sh", "-c", `RANK=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; ` + l.each + `; exec "$@"`, "sh"}, command...)
	}
	env := append(cleanEnvironment(t.TempDir()), sideBySide(t)...)
	if l.ranks > 0 {
		mpirun := cmp.Or(l.mpirun, openMPI())
		if l.hosts > 0 {
			command = append(l.hostOptions(t), command...)
		}
		command = append([]string{mpirun, "-np", strconv.Itoa(l.ranks)}, command...)
		env = append(env, "PATH="+filepath.Dir(mpirun)+":"+os.Getenv("PATH")) // Intel's is a script that searches it
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), hangLimit)
	p := &process{Cmd: exec.CommandContext(ctx, command[0], command[1:]...), t: t, ctx: ctx}
	p.Env, p.Stdout, p.Stderr = slices.Concat(env, l.env), &p.stdout, &p.stderr
	p.Dir = l.dir
	p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) } // so that mpirun ends its ranks
	p.WaitDelay = 10 * time.Second
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	return p
}

// await polls until something has happened.
func (p *process) await(what string, happened func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(awaitLimit); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("timed out waiting for %s:\n%s", what, p.stderr.String())
		}
	}
}

// outcome is a job that has ended.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func (p *process) wait() outcome {
	p.t.Helper()
	err := p.Wait()
	o := outcome{p.t, p.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
	if p.ctx.Err() != nil || err != nil && !errors.As(err, new(*exec.ExitError)) {
		o.fatalf("%v hung or did not run: %v", p.Args, err)
	}
	if strings.Contains(o.stderr, "goroutine ") {
		o.fatalf("a stack trace")
	}
	return o
}

func (l launch) run(t *testing.T) outcome {
	t.Helper()
	if !strings.Contains(l.args, "--output") { // with nothing to save, a failed job needs no seconds of grace
		l.env = append(slices.Clip(l.env), "OMPI_MCA_odls_base_sigkill_timeout=0")
	}
	return l.start(t).wait()
}

// measure runs a job that must succeed, and returns its JSON.
func (l launch) measure(t *testing.T) (results.Document, outcome) {
	t.Helper()
	l.args += " --format json"
	o := l.run(t).succeeds()
	return decode(t, []byte(o.stdout)), o
}

func (o outcome) fatalf(format string, args ...any) {
	o.t.Helper()
	o.t.Fatalf(format+"\nexit code %d\nstdout:\n%s\nstderr:\n%s", append(args, o.code, o.stdout, o.stderr)...)
}

func (o outcome) succeeds() outcome {
	o.t.Helper()
	if o.code != 0 {
		o.fatalf("the job failed")
	}
	return o
}

// messages returns gocomm's lines on stderr that match a pattern.
func (o outcome) messages(pattern string) []string {
	return regexp.MustCompile(`(?m)^gocomm: .*`+pattern+`.*$`).FindAllString(o.stderr, -1)
}

func (o outcome) saysOnce(pattern string) {
	o.t.Helper()
	if n := len(o.messages(pattern)); n != 1 {
		o.fatalf("%d messages match %q, want 1", n, pattern)
	}
}

// fails requires an exit code, and exactly one error message, which matches the pattern.
func (o outcome) fails(code int, pattern string) outcome {
	o.t.Helper()
	remark := regexp.MustCompile(`^gocomm: (note|warning|progress): `)
	if errs := slices.DeleteFunc(o.messages(""), remark.MatchString); o.code != code || len(errs) != 1 {
		o.fatalf("got %d error messages, want one and exit code %d", len(errs), code)
	}
	o.saysOnce(pattern)
	return o
}

func decode(t *testing.T, text []byte) results.Document {
	t.Helper()
	var doc results.Document
	if err := json.Unmarshal(text, &doc); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return doc
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// verified requires a complete document of so many rows, all checked and none wrong.
func verified(t *testing.T, doc results.Document, rows int) {
	t.Helper()
	if !doc.Complete || len(doc.Results) != rows {
		t.Fatalf("complete is %v with %d rows, want true with %d", doc.Complete, len(doc.Results), rows)
	}
	for _, row := range doc.Results {
		if row.Wrong == nil || *row.Wrong != 0 {
			t.Errorf("not verified: %+v", row)
		}
	}
}

func sizesOf(doc results.Document) (sizes []int64) {
	for _, row := range doc.Results {
		sizes = append(sizes, row.Bytes)
	}
	return sizes
}
