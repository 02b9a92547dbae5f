// Package spawn starts and supervises one process for each GPU, as -g asks.
//
// Under a launcher there are several parents. They first form a job of their own, to number their
// children and to share where rank 0 listens. The children then form the real job, over TCP.
package spawn

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/wire"
	"gocomm/internal/words"
)

// All is the Count that starts a rank for each GPU.
const All = 0

// MaxCount keeps a mistyped number from flooding the host with processes.
const MaxCount = 1024

// Options configure Run.
type Options struct {
	Count int
	// GPUs returns the UUIDs of those that this process sees. Only All needs it.
	GPUs func() ([]string, error)
	// Job is for the parents' own job. Run sets its OnAbort.
	Job job.Options
	// Only rank 0 gets Stdin.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Say prints a message.
	Say func(message any)
}

// DefaultCount returns how many ranks the launcher expects this process to start.
func DefaultCount(launch launcher.Launch) (int, error) {
	text := strings.TrimSpace(os.Getenv("PET_NPROC_PER_NODE"))
	if launch.Kind != launcher.Kubeflow || launch.Child != nil || text == "" {
		return 1, nil
	}
	if text == "auto" || text == "gpu" {
		return All, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > MaxCount {
		return 1, fmt.Errorf("PET_NPROC_PER_NODE is %q. It must be auto, gpu or a number from 1 to %d", text, MaxCount)
	}
	return count, nil
}

// Run runs this process's command line in each child, and returns the job's exit code. Whatever went
// wrong has been printed by then.
func Run(options Options) fault.Code {
	runtime.LockOSThread() // the children get a signal when the thread that started them ends
	defer runtime.UnlockOSThread()
	p := newParent(options)
	if err := p.startChildren(); err != nil {
		p.cancel(err)
		return fault.CodeOf(err)
	}
	return p.supervise()
}

// startChildren starts rank 0 first, so that it marks its output files as incomplete before the
// parents wait for each other. It prints its error, if it is this parent's to print.
func (p *parent) startChildren() error {
	unbind(p.launch, p.Count)
	var own offer
	var ownErr error
	if p.launch.Rank == 0 {
		own.Token = rand.Text()
		own.Endpoint, ownErr = p.startRank0()
	}
	options := p.Job
	options.OnAbort = func(err error, prints bool) {
		if prints {
			p.Say(err)
		}
		p.cancel(err)
	}
	if p.launch.Size == 1 || !p.launch.Launched() {
		options.Bootstrap = job.TCP // which saves starting MPI
	}
	j, err := job.Start(options)
	if err != nil {
		p.cancel(p.withExitCode(err))
		job.ReportAlone(p.launch, err, p.Say)
		return p.withExitCode(err)
	}
	first, err := p.agreeOnRanks(j, own, ownErr)
	if err != nil && j.Rank == 0 {
		p.Say(err)
		p.cancel(err)
	}
	if finishErr := j.Finish(); err == nil && finishErr != nil {
		p.Say(finishErr)
		return finishErr
	}
	if err != nil {
		return err
	}
	if err := p.startRest(first); err != nil {
		p.Say(err)
		return err
	}
	return nil
}

func (p *parent) withExitCode(err error) error {
	if p.Job.WithExitCode == nil {
		return err
	}
	return p.Job.WithExitCode(err)
}

// offer is what a parent brings to the job. Only the first has an endpoint and a token.
type offer struct {
	Count    int
	GPUs     []string
	Endpoint wire.Endpoint
	Token    string
}

// assignment is the job that the parents make together.
type assignment struct {
	Counts   []int
	Endpoint wire.Endpoint
	Token    string
}

// agreeOnRanks returns this parent's first child.
func (p *parent) agreeOnRanks(j *job.Job, own offer, ownErr error) (launcher.Child, error) {
	own.Count = p.Count
	if p.Count == All && ownErr == nil {
		own.GPUs, ownErr = p.listGPUs(j)
	}
	if err := j.Agree(ownErr); err != nil {
		return launcher.Child{}, err
	}
	a, err := job.Decide(j, own, func(all []offer) assignment {
		return assignment{counts(all, j.HostOf), all[0].Endpoint, all[0].Token}
	})
	if err == nil && a.Counts[j.Rank] == 0 {
		err = fault.Usage.Errorf("-g all: %d processes share %s. Launch one process on each host",
			j.LocalSize, words.Count(len(own.GPUs), "GPU"))
	}
	if err := j.Agree(err); err != nil {
		return launcher.Child{}, err
	}
	return launcher.Child{
		Rank: sum(a.Counts[:j.Rank]), Size: sum(a.Counts),
		Count: a.Counts[j.Rank], SameCount: slices.Min(a.Counts) == slices.Max(a.Counts),
		HostID: strconv.Itoa(j.HostOf[j.Rank]), Token: a.Token,
		Addresses: a.Endpoint.RoutesFrom(wire.Host{Namespace: wire.Namespace(), Addresses: wire.OwnAddresses()}),
	}, nil
}

func (p *parent) listGPUs(j *job.Job) ([]string, error) {
	limit := p.Job.StartupTimeout
	if limit > 0 { // the parent whose driver hangs must time out before those that wait for it
		j.Watchdog.Expect("start-up, counting the GPUs", limit+5*time.Second)
	}
	gpus, err := deadline.Get(deadline.After(limit), p.GPUs)
	if errors.Is(err, deadline.ErrPassed) {
		return nil, fault.Timeout.Errorf("timeout: the NVIDIA driver did not count its GPUs for -g all within %g s", limit.Seconds())
	}
	if err != nil {
		return nil, fmt.Errorf("-g all: %w", err)
	}
	return gpus, nil
}

// counts returns how many children each parent starts. For All, the parents of a host that see the same
// GPUs divide them.
func counts(all []offer, hostOf []int) []int {
	counts, sharing := make([]int, len(all)), map[string][]int{}
	for parent, o := range all {
		counts[parent] = o.Count
		if o.Count == All {
			key := fmt.Sprint(hostOf[parent], o.GPUs)
			sharing[key] = append(sharing[key], parent)
		}
	}
	for _, parents := range sharing {
		gpus := len(all[parents[0]].GPUs)
		for i, parent := range parents {
			counts[parent] = (gpus + len(parents) - 1 - i) / len(parents)
		}
	}
	return counts
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
