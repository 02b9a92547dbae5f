// Package backendtest runs the code that uses a backend inside one process. Its ranks are goroutines,
// its collectives pass through an in-memory group, and its times are made up.
package backendtest

import (
	"errors"
	"slices"
	"sync"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
	"gocomm/internal/job/bootstrap"
)

// Launch runs one rank on each of the hostnames, and returns the error that each agreed on.
func Launch(hostnames []string, run func(j *job.Job) error) []error {
	errs := make([]error, len(hostnames))
	var ranks sync.WaitGroup
	for rank, world := range bootstrap.InMemory(hostnames...) {
		ranks.Add(1)
		go func() {
			defer ranks.Done()
			j, err := job.Join(world, job.Options{OnAbort: func(err error, _ bool) { panic(err) }})
			if err == nil {
				err = j.Agree(run(j))
				j.Watchdog.Stop()
			}
			errs[rank] = err
		}()
	}
	ranks.Wait()
	return errs
}

// Backend is one rank's. It moves data only in a batch that follows a Write, as in verification.
type Backend struct {
	// Elapsed gives the outcome of each batch. Its error comes after the ranks have met.
	Elapsed func(batch backend.Batch) (time.Duration, error)
	// MaxBytes, if above 0, is the most that Fits allows.
	MaxBytes int64
	// Unsupported is the routines that Supports refuses.
	Unsupported []routine.Routine
	// Corrupt flips a bit in the first element that this rank receives.
	Corrupt bool
	// Allocated counts the allocations that have not been freed.
	Allocated int

	// memories are numbered by the upper half of an address.
	memories []*memory
	written  bool
}

// Info says that this is host memory.
func (*Backend) Info() backend.Info { return backend.Info{Backend: backend.MPI} }

// Alloc takes real memory only as far as it is written or read.
func (b *Backend) Alloc(int64) (backend.Memory, error) {
	m := &memory{owner: b, address: uintptr(len(b.memories)) << 32}
	b.memories = append(b.memories, m)
	b.Allocated++
	return m, nil
}

// Connect returns a communicator that has the methods that measuring needs.
func (b *Backend) Connect(ranks bootstrap.Group) (backend.Comm, error) {
	own, err := ranks.Split(0, ranks.Rank())
	return comm{Backend: b, ranks: own}, err
}

func (b *Backend) at(address uintptr, bytes int64) []byte {
	m, offset := b.memories[address>>32], int64(uint32(address))
	m.bytes = append(m.bytes, make([]byte, max(offset+bytes-int64(len(m.bytes)), 0))...)
	return m.bytes[offset:][:bytes]
}

type memory struct {
	owner   *Backend
	address uintptr
	bytes   []byte
}

func (m *memory) Address() uintptr { return m.address }

func (m *memory) Write(offset int64, from []byte) error {
	copy(m.owner.at(m.address+uintptr(offset), int64(len(from))), from)
	m.owner.written = true
	return nil
}

func (m *memory) Read(offset int64, to []byte) error {
	copy(to, m.owner.at(m.address+uintptr(offset), int64(len(to))))
	return nil
}

func (m *memory) Zero(offset, bytes int64) error {
	size := int64(len(m.bytes))
	clear(m.bytes[min(offset, size):min(offset+bytes, size)])
	return nil
}

func (m *memory) Free() error {
	m.owner.Allocated--
	return nil
}

type unimplemented struct{ backend.Comm }

type comm struct {
	*Backend
	unimplemented
	ranks bootstrap.Group
}

func (c comm) Size() int             { return c.ranks.Size() }
func (c comm) Trim()                 {}
func (c comm) Close() error          { return nil }
func (c comm) Do(backend.Call) error { return c.ranks.Barrier() }

func (c comm) Split(color, key int) (backend.Comm, error) {
	ranks, err := c.ranks.Split(color, key)
	return comm{Backend: c.Backend, ranks: ranks}, err
}

func (c comm) InPlace(call backend.Call, address uintptr) backend.Call {
	return backend.Overlay(call, address, c.ranks.Rank())
}

func (c comm) Fits(_ backend.Call, bytes int64) error {
	if c.MaxBytes > 0 && bytes > c.MaxBytes {
		return errors.New("not enough memory")
	}
	return nil
}

func (c comm) Supports(call backend.Call) error {
	if slices.Contains(c.Unsupported, call.Routine) {
		return errors.ErrUnsupported
	}
	return nil
}

func (c comm) Time(batch backend.Batch) (time.Duration, error) {
	own := 0.0
	if c.written {
		own, c.written = 1, false
	}
	written, err := c.ranks.Max(own)
	if err == nil && written[0] > 0 {
		err = c.move(batch.Call)
	}
	if err != nil {
		return 0, err
	}
	return c.Elapsed(batch)
}

// move makes a call. Every reduction is a sum.
func (c comm) move(call backend.Call) error {
	me, r, block := routine.Member{Rank: c.ranks.Rank(), Ranks: c.Size(), Root: call.Root}, call.Routine, call.BlockBytes()
	inputs, err := c.ranks.Gather(c.at(call.Send, block*r.SendBlocks(me.Ranks)))
	if err != nil {
		return err
	}
	all, err := c.ranks.Broadcast(slices.Concat(inputs...))
	if err != nil || !r.Receives(me) || block == 0 {
		return err
	}
	from := func(rank int) []byte {
		return all[(int64(rank)*r.SendBlocks(me.Ranks)+int64(r.SourceBlock(me)))*block:][:block]
	}
	output := c.at(call.Recv, block*r.RecvBlocks(me.Ranks))
	if r.Reduces() {
		sum(call.Type, output, me.Ranks, from)
	} else {
		for i := range r.RecvBlocks(me.Ranks) {
			copy(output[i*block:], from(r.Origin(me, int(i))))
		}
	}
	if c.Corrupt {
		output[0] ^= 1
	}
	return nil
}

func sum(t dtype.Type, output []byte, ranks int, from func(rank int) []byte) {
	for i := 0; i < len(output); i += int(t.Size()) {
		var total float64
		for rank := range ranks {
			total += t.Value(from(rank)[i:])
		}
		t.Put(output[i:], total)
	}
}
