package check

import (
	"math/bits"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/job"
)

// buffer is the one allocation that all of a rank's calls use.
type buffer struct {
	backend.Memory
	size int64
	// cleared is how much of its start holds zeros, which a sum leaves as they are.
	cleared int64
}

// largestSize is a power of two that reaches the plateau of the fastest links, and is the same on all ranks.
func largestSize(j *job.Job, onGPUs bool) int64 {
	const perGPU, perHost, least, most = 1 << 30, 1 << 30, 4 << 20, 64 << 20
	if onGPUs {
		return perGPU
	}
	return min(max(int64(perHost)>>bits.Len(uint(mostRanks(j)-1)), least), most)
}

// mostRanks returns the most that any host has.
func mostRanks(j *job.Job) int {
	ranks := make([]int, j.Hosts)
	for _, host := range j.HostOf {
		ranks[host]++
	}
	return slices.Max(ranks)
}

// reserve grows the buffer only as far as the fabric's speed calls for.
func (b *buffer) reserve(from backend.Backend, bytes int64) (err error) {
	if bytes <= b.size {
		return nil
	}
	old := b.Memory
	b.Memory, b.size, b.cleared = nil, 0, 0
	if old != nil {
		if err := old.Free(); err != nil {
			return err
		}
	}
	if b.Memory, err = from.Alloc(bytes); err == nil {
		b.size = bytes
	}
	return err
}

// clear readies so many bytes for timing.
func (b *buffer) clear(from backend.Backend, bytes int64) error {
	if err := b.reserve(from, bytes); err != nil || bytes <= b.cleared {
		return err
	}
	b.cleared = bytes
	return b.Zero(0, bytes)
}
