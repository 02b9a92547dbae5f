package collectives

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

// fakeComm is one rank of a backend whose ranks are goroutines. It reduces only by summing int32.
// A started call runs only when it is waited for, so a missing wait shows as wrong data.
type fakeComm struct {
	backend.Comm // the methods that this package does not call
	*fakeGroup
	*fakeHeap
	rank     int
	started  [][]backend.Call
	finished int
	calls    int // made or started
	waitErr  error
	latest   backend.Call
	// splitsLeft, if above 0, is how many splits there are up to one that fails.
	splitsLeft int
}

type fakeGroup struct {
	mu     sync.Mutex
	size   int
	values []any
	count  int
	done   chan struct{}
}

// exchange returns every rank's value, once all have called it.
func (g *fakeGroup) exchange(rank int, value any) []any {
	g.mu.Lock()
	if g.count%g.size == 0 {
		g.values, g.done = make([]any, g.size), make(chan struct{})
	}
	values, done := g.values, g.done
	values[rank] = value
	g.count++
	if g.count%g.size == 0 {
		close(done)
	}
	g.mu.Unlock()
	<-done
	return values
}

// fakeHeap is one rank's memory. An address is an index into it, and is never reused.
type fakeHeap struct {
	bytes [1 << 16]byte
	used  int64
	live  atomic.Int64 // allocations
}

type fakeMemory struct {
	heap  *fakeHeap
	start int64
	data  []byte
}

const garbage = 0xee

func (c *fakeComm) Alloc(bytes int64) (backend.Memory, error) {
	m := fakeMemory{c.fakeHeap, c.used, c.bytes[c.used:][:bytes:bytes]}
	c.used += bytes
	c.live.Add(1)
	m.spoil()
	return m, nil
}

func (m fakeMemory) spoil()           { copy(m.data, slices.Repeat([]byte{garbage}, len(m.data))) }
func (m fakeMemory) Address() uintptr { return uintptr(m.start) }

func (m fakeMemory) Write(offset int64, from []byte) error {
	copy(m.data[offset:][:len(from)], from)
	return nil
}

func (m fakeMemory) Read(offset int64, to []byte) error {
	copy(to, m.data[offset:][:len(to)])
	return nil
}

func (m fakeMemory) Zero(offset, bytes int64) error {
	clear(m.data[offset:][:bytes])
	return nil
}

func (m fakeMemory) Free() error {
	m.spoil()
	m.heap.live.Add(-1)
	return nil
}

func (c *fakeComm) Rank() int                   { return c.rank }
func (c *fakeComm) Size() int                   { return c.size }
func (c *fakeComm) Supports(backend.Call) error { return nil }
func (c *fakeComm) Close() error                { return nil }

func (c *fakeComm) InPlace(call backend.Call, address uintptr) backend.Call {
	return backend.Overlay(call, address, c.rank)
}

func (c *fakeComm) Repeat() error { return c.Do(c.latest) }

func (c *fakeComm) Do(call backend.Call) error {
	c.latest = call
	request, _ := c.Start(call)
	return c.Wait(request)
}

func (c *fakeComm) Start(calls ...backend.Call) (backend.Request, error) {
	c.calls += len(calls)
	c.started = append(c.started, slices.Clone(calls))
	return backend.Request(len(c.started)), nil
}

func (c *fakeComm) Poll(request backend.Request) (bool, error) {
	return int(request) <= c.finished, nil
}

func (c *fakeComm) Wait(request backend.Request) error {
	for ; c.finished < int(request) && c.waitErr == nil; c.finished++ {
		for _, call := range c.started[c.finished] {
			c.execute(call)
		}
	}
	return c.waitErr
}

func (c *fakeComm) execute(call backend.Call) {
	r, me := call.Routine, routine.Member{Rank: c.rank, Ranks: c.size, Root: call.Root}
	var own []byte
	if r.Sends(me) {
		own = slices.Clone(c.bytes[call.Send:][:call.BlockBytes()*r.SendBlocks(c.size)])
	}
	sent := slices.Repeat([]any{own}, c.size)
	if r != routine.Split {
		sent = c.exchange(c.rank, own)
	}
	if !r.Receives(me) {
		return
	}
	call.Rows = max(call.Rows, 1)
	row := func(buffer []byte, blocks int64, block int, index int64) []byte {
		return buffer[(index*blocks+int64(block))*call.RowBytes():][:call.RowBytes()]
	}
	for index := range call.Rows {
		from := func(rank int) []byte { return row(sent[rank].([]byte), r.SendBlocks(c.size), r.SourceBlock(me), index) }
		for block := range int(r.RecvBlocks(c.size)) {
			to := row(c.bytes[call.Recv:], r.RecvBlocks(c.size), block, index)
			if !r.Reduces() {
				copy(to, from(r.Origin(me, block)))
				continue
			}
			clear(to)
			for rank := range c.size {
				addInt32(to, from(rank))
			}
		}
	}
}

func addInt32(to, from []byte) {
	for i := 0; i < len(to); i += 4 {
		binary.LittleEndian.PutUint32(to[i:], binary.LittleEndian.Uint32(to[i:])+binary.LittleEndian.Uint32(from[i:]))
	}
}

// Split takes the keys to be in rank order.
func (c *fakeComm) Split(color, _ int) (backend.Comm, error) {
	c.splitsLeft--
	if c.splitsLeft == 0 {
		return nil, backend.ErrRejected
	}
	var members []int
	for rank, each := range c.exchange(c.rank, color) {
		if each == color {
			members = append(members, rank)
		}
	}
	group := c.exchange(c.rank, &fakeGroup{size: len(members)})[members[0]].(*fakeGroup)
	return &fakeComm{fakeGroup: group, fakeHeap: c.fakeHeap, rank: slices.Index(members, c.rank)}, nil
}

// onRanks runs a program as world.Run does, and returns each rank's backend.
func onRanks(t *testing.T, ranks int, program func(c *Comm, fake *fakeComm)) []*fakeComm {
	group, fakes, errs := &fakeGroup{size: ranks}, make([]*fakeComm, ranks), make([]error, ranks)
	var running sync.WaitGroup
	for rank := range fakes {
		fakes[rank] = &fakeComm{fakeGroup: group, fakeHeap: new(fakeHeap), rank: rank}
		running.Add(1)
		go func() {
			defer running.Done()
			c, end := FromBackend(fakes[rank])
			program(c, fakes[rank])
			errs[rank] = end(true)
		}()
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
	return fakes
}
