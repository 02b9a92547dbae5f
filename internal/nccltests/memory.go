package nccltests

import (
	"fmt"
	"math"

	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/job"
)

// memoryUse is the report of -M: how far each part of the run lowered the GPU's free memory.
type memoryUse struct {
	meter                               backend.MemoryMeter
	initialization, buffers, collective int64
}

// watch starts once the ranks have connected, and counts the plan's allocations.
func (m *memoryUse) watch(p *bench.Plan) (err error) {
	alloc := p.Alloc
	p.Alloc = func(comm backend.Comm, bytes int64) (backend.Memory, error) {
		before, err := m.meter.MemoryTaken()
		if err != nil {
			return nil, err
		}
		memory, err := alloc(comm, bytes)
		if err != nil {
			return nil, err
		}
		after, err := m.meter.MemoryTaken()
		m.buffers += after - before
		return memory, err
	}
	m.initialization, err = m.meter.MemoryTaken()
	return err
}

// finish leaves the greatest of each part over the ranks. All call it while they still hold their buffers.
func (m *memoryUse) finish(j *job.Job) error {
	taken, err := m.meter.MemoryTaken()
	if err != nil {
		return err
	}
	m.collective = taken - m.initialization - m.buffers
	for _, part := range []*int64{&m.initialization, &m.buffers, &m.collective} {
		greatest, err := j.Max(float64(*part))
		if err != nil {
			return err
		}
		*part = int64(greatest[0])
	}
	return nil
}

func (m *memoryUse) String() string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("# GPU memory usage     : Initialization %s | User-Allocated %s | Collective %s | Total  %s\n",
		amount(m.initialization), amount(m.buffers), amount(m.collective), amount(m.initialization+m.buffers+m.collective))
}

// amount has three digits or more, in nccl-tests' units, whose KB is 1,024 bytes.
func amount(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KB", "MB", "GB"}
	for math.Abs(value) >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	var decimals int
	switch {
	case math.Abs(value) < 10:
		decimals = 2
	case math.Abs(value) < 100:
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, units[0])
}
