// Package open opens the backend that the user asked for, or the one that suits the job.
package open

import (
	"errors"
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/backend/gpu"
	"gocomm/internal/backend/host"
	"gocomm/internal/job"
)

const hostMemoryHint = "--backend mpi runs on host memory instead"

// Backend is called by all ranks. Auto is NCCL if every rank has a GPU, and MPI if no machine has one.
// Anything between is an error, never a fallback, unless the options have a deadline.
func Backend(j *job.Job, options backend.Options) (backend.Backend, error) {
	if options.Name == backend.MPI {
		return host.Open(j, options)
	}
	if options.Deadline != nil {
		return withDeadline(j, options)
	}
	err := gpu.Probe()
	absent := errors.Is(err, gpu.ErrAbsent)
	if err != nil && (!absent || options.Name == backend.NCCL) {
		return nil, fmt.Errorf("%w; %s", err, hostMemoryHint)
	}
	if err := job.Require(j, machine{j.Hostname, !absent}, disagreement); err != nil {
		return nil, err
	}
	if absent {
		return host.Open(j, options)
	}
	return gpu.Open(j, options)
}

// World is Backend, followed by connecting all ranks.
func World(j *job.Job, options backend.Options) (backend.Comm, error) {
	b, err := Backend(j, options)
	if err != nil {
		return nil, err
	}
	return b.Connect(j.World())
}

// withDeadline picks NCCL if any rank can use a GPU. The ranks that cannot will fail to connect.
func withDeadline(j *job.Job, options backend.Options) (backend.Backend, error) {
	info, unusable := gpu.DescribeBy(*options.Deadline, j.LocalRank)
	usable, err := j.Any(unusable == nil)
	if err != nil {
		return nil, err
	}
	if usable {
		return gpu.OpenWithDeadline(j, options, info, unusable)
	}
	present, err := j.Any(!errors.Is(unusable, gpu.ErrAbsent))
	if err != nil {
		return nil, err
	}
	if present || options.Name == backend.NCCL {
		return nil, fmt.Errorf("%w; %s", unusable, hostMemoryHint)
	}
	return host.Open(j, options)
}

type machine struct {
	Host   string
	HasGPU bool
}

func disagreement(all []machine) string {
	ranks := map[bool][]int{}
	for rank, m := range all {
		ranks[m.HasGPU] = append(ranks[m.HasGPU], rank)
	}
	if len(ranks) == 1 {
		return ""
	}
	hostOf := func(rank int) string { return all[rank].Host }
	return fmt.Sprintf("the ranks disagree: there is no GPU for %s, but there is for %s; %s",
		job.Name(ranks[false], hostOf), job.Name(ranks[true], hostOf), hostMemoryHint)
}
