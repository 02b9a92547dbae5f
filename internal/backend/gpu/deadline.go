package gpu

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/ncclenv"
)

// withDeadline is the backend for a job in which any rank's driver, GPU or network may hang.
type withDeadline struct {
	job             *job.Job
	info            backend.Info
	until           *time.Time
	whileConnecting func() error
	// anchored means that a communicator has been started which is never closed.
	anchored atomic.Bool
	// process is nil until the GPU has been set up, and unusable is why this rank has no GPU.
	process  *process
	unusable error
}

// DescribeBy is Describe for a driver that may hang.
func DescribeBy(until time.Time, localRank int) (backend.Info, error) {
	info, err := deadline.Get(until, func() (backend.Info, error) { return Describe(localRank) })
	if errors.Is(err, deadline.ErrPassed) {
		err = fmt.Errorf("starting the NVIDIA driver: %w", err)
	}
	return info, err
}

// OpenWithDeadline takes what DescribeBy returned on this rank. All ranks call it.
func OpenWithDeadline(j *job.Job, options backend.Options, info backend.Info, unusable error) (backend.Backend, error) {
	if err := dropCommID(); err != nil {
		return nil, err
	}
	var own placement
	if unusable == nil {
		own = newPlacement(j, info)
	}
	shortage, err := job.Decide(j, own, func(all []placement) gpuShortage { return findGPUShortage(j.HostOf, all, j.Launch) })
	if err != nil {
		return nil, err
	}
	if shortage.LaunchError != "" {
		return nil, errors.New(shortage.LaunchError)
	}
	if reason, found := shortage.ByRank[j.Rank]; found {
		unusable = errors.New(reason)
	}
	info.Backend = backend.NCCL
	return &withDeadline{job: j, info: info, until: options.Deadline, whileConnecting: options.WhileConnecting, unusable: unusable}, nil
}

// dropCommID unsets NCCL_COMM_ID, which gives every unique ID one address: groups that connect at once would collide.
func dropCommID() error {
	const name = "NCCL_COMM_ID"
	if err := os.Unsetenv(name); err != nil {
		return err
	}
	if _, inFile := ncclenv.Settings()[name]; inFile {
		return fault.Usage.Errorf("nccl.conf sets %s, which keeps several groups from connecting at once; remove it from that file", name)
	}
	return nil
}

func (b *withDeadline) Info() backend.Info { return b.info }

// setUp opens the GPU, unless it is open already. After a failure, the next call tries again.
func (b *withDeadline) setUp() error {
	if b.unusable != nil || b.process != nil {
		return b.unusable
	}
	opened := &process{job: b.job}
	err := deadline.Do(*b.until, func() error {
		if err := opened.chooseDevice(b.job.LocalRank, nil); err != nil {
			return err
		}
		return opened.openDevice()
	})
	if err != nil {
		return fmt.Errorf("setting up the GPU: %w", err)
	}
	b.process = opened
	return nil
}

func (b *withDeadline) Alloc(bytes int64) (backend.Memory, error) {
	if err := b.setUp(); err != nil {
		return nil, err
	}
	m, err := deadline.Get(*b.until, func() (backend.Memory, error) { return b.process.Alloc(bytes) })
	if err != nil {
		return nil, err
	}
	return memoryWithDeadline{m, b.until}, nil
}

// memoryWithDeadline copies the caller's bytes, since a call that was given up may yet finish.
type memoryWithDeadline struct {
	backend.Memory
	until *time.Time
}

func (m memoryWithDeadline) Write(offset int64, from []byte) error {
	own := slices.Clone(from)
	return deadline.Do(*m.until, func() error { return m.Memory.Write(offset, own) })
}

func (m memoryWithDeadline) Read(offset int64, to []byte) error {
	own := make([]byte, len(to))
	if err := deadline.Do(*m.until, func() error { return m.Memory.Read(offset, own) }); err != nil {
		return err
	}
	copy(to, own)
	return nil
}

func (m memoryWithDeadline) Zero(offset, bytes int64) error {
	return deadline.Do(*m.until, func() error { return m.Memory.Zero(offset, bytes) })
}

func (m memoryWithDeadline) Free() error { return deadline.Do(*m.until, m.Memory.Free) }
