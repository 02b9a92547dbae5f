package main

import (
	"runtime"
	"slices"
	"unsafe"

	"gocomm/collectives"
)

// ownMemory checks pointers, streams and wrapped memory. Both backends have as many cases.
func (s *suite) ownMemory(comm *collectives.Comm) error {
	if comm.Backend() == "mpi" {
		return s.sequences(comm, []namedSequence{
			{"C code writes through a buffer's pointer", (*sequence).hostPointer},
			{"calls use a wrapped slice", (*sequence).wrappedSlice},
			{"a wrapped slice outlives its last reference", (*sequence).droppedSlice},
			{"misuse of a wrapped slice", (*sequence).hostMisuse},
		})
	}
	return s.sequences(comm, []namedSequence{
		{"the program's work on the communicator's stream", (*sequence).sharedStream},
		{"the program's own stream and memory", (*sequence).ownStream},
		{"calls use wrapped GPU memory", (*sequence).wrappedDevice},
		{"misuse of wrapped GPU memory", (*sequence).deviceMisuse},
	})
}

// everyByte times a value is the int32 whose bytes all have that value.
const everyByte = 0x01010101

func errOf(_ any, err error) error { return err }

func (s *sequence) buffer(b buffer, err error) buffer {
	s.must(err)
	return b
}

func (s *sequence) pointer(b buffer) uintptr {
	pointer, err := b.Pointer()
	s.must(err)
	return pointer
}

// sumOfRanks is the sum of rank+1 over all ranks.
func (s *sequence) sumOfRanks() int { return s.comm.Size() * (s.comm.Size() + 1) / 2 }

// freedOnlyWhenIdle checks that wrapped memory cannot be taken back from a running call.
func (s *sequence) freedOnlyWhenIdle(send, recv buffer) {
	s.holdingBack(
		func() request { return s.request(s.comm.AllReduceAsync(send, recv, collectives.Sum)) },
		func() {
			s.refuses(send.Free(), "still using the wrapped memory")
			s.refuses(recv.Free(), "still using the wrapped memory")
		})
}

func (s *sequence) hostPointer() {
	c, t := s.comm, s.zeros(8)
	half := s.pointer(s.buffer(t.Buffer().Slice(4, 8)))
	s.must(c.OnDevice(func() error {
		fillHost(half, byte(c.Rank()+1), 16)
		return c.AllReduce(t.Buffer(), t.Buffer(), collectives.Sum)
	}))
	s.expect(t, func(i int) int { return i / 4 * s.sumOfRanks() * everyByte })
}

func (s *sequence) wrappedSlice() {
	c, n := s.comm, s.comm.Size()
	own, sums, joined := []int32{int32(c.Rank() + 1), 1}, make([]int32, 2), make([]int32, 2*n)
	send, recv, all := s.buffer(collectives.WrapSlice(c, own)), s.buffer(collectives.WrapSlice(c, sums)), s.buffer(collectives.WrapSlice(c, joined))
	s.require(s.pointer(send) == uintptr(unsafe.Pointer(&own[0])), "the buffer is not the slice's memory")
	s.freedOnlyWhenIdle(send, recv)
	s.require(slices.Equal(sums, []int32{int32(s.sumOfRanks()), int32(n)}), "the slice does not hold the sum")
	s.result(c.AllGatherAxis(s.result(send.Tensor(2, 1)), collectives.LastAxis, s.result(all.Tensor(2, n))))
	s.require(joined[n-1] == int32(n) && joined[n] == 1, "the slice does not hold the gathered tensor")
	s.allocatesNothing("calls on wrapped slices", func() {
		s.pointer(send)
		s.must(c.OnDevice(func() error { return s.request(c.AllReduceAsync(send, recv, collectives.Sum)).Wait() }))
	})
	for _, b := range []buffer{send, recv, all} {
		s.must(b.Free())
	}
	s.must(s.buffer(collectives.WrapSlice(c, own)).Free()) // it can be wrapped again
}

func (s *sequence) droppedSlice() {
	c, sum := s.comm, s.zeros(longMessage)
	s.holdingBack(
		func() request {
			ones := s.buffer(collectives.WrapSlice(c, slices.Repeat([]int32{1}, longMessage)))
			return s.request(c.AllReduceAsync(ones, sum.Buffer(), collectives.Sum))
		},
		func() {
			for range 3 { // would take its place
				runtime.GC()
				runtime.KeepAlive(slices.Repeat([]int32{-1}, longMessage))
			}
		})
	s.expect(sum, func(int) int { return c.Size() })
}

func (s *sequence) hostMisuse() {
	c, words := s.comm, make([]int64, 8)
	data := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 64)
	s.refuses(errOf(c.WrapBytes(collectives.Float32, data[1:9])), "not aligned to 4 bytes")
	s.refuses(errOf(c.WrapBytes(collectives.Float32, data[:7])), "cannot wrap 7 bytes as float32")
	s.refuses(errOf(c.WrapBytes(12, data)), "not an element type")
	s.refuses(errOf(c.WrapDevice(collectives.Float32, 1<<40, 4)), "is on host memory")
	b := s.buffer(c.WrapBytes(collectives.Bfloat16, data[:32]))
	s.refuses(errOf(collectives.WrapSlice(c, words[3:])), "overlaps another buffer")
	s.must(s.buffer(collectives.WrapSlice(c, words[4:])).Free())
	s.must(s.buffer(collectives.WrapSlice(c, []float32(nil))).Free())
	s.refuses(errOf(b.Tensor(4, 5)), "has 20 elements, but the buffer has 16")
	s.must(b.Free())
	s.refuses(errOf(b.Pointer()), "has been freed")
	s.refuses(errOf(c.Stream()), "has no GPU or stream")
	s.refuses(c.After(1), "has no GPU or stream")
	s.refuses(c.Before(1), "has no GPU or stream")
	s.require(c.Device() == -1, "host memory has a device")
}

func (s *sequence) commStream() stream {
	shared, err := s.comm.Stream()
	s.must(err)
	return shared
}

func (s *sequence) sharedStream() {
	c, d, shared := s.comm, s.driver(), s.commStream()
	in, sum, copied := s.zeros(2*manyRows), s.zeros(2*manyRows), s.zeros(2*manyRows)
	s.must(c.AllReduce(in.Buffer(), sum.Buffer(), collectives.Sum)) // connects, which might wait for the stream
	d.delay(shared)
	d.fill(shared, s.pointer(s.buffer(in.Buffer().Slice(manyRows, 2*manyRows))), byte(c.Rank()+1), 4*manyRows)
	s.request(c.AllReduceAsync(in.Buffer(), sum.Buffer(), collectives.Sum))
	d.delay(shared)
	d.copy(shared, s.pointer(copied.Buffer()), s.pointer(sum.Buffer()), 8*manyRows)
	s.must(c.Synchronize())
	s.expect(copied, func(i int) int { return i / manyRows * s.sumOfRanks() * everyByte })
}

// ownStream delays the program's stream in one pass and the communicator's in the other. The host waits only
// for the program's.
func (s *sequence) ownStream() {
	const bytes = 4 * manyRows
	c, d := s.comm, s.driver()
	own, memory, sum, copied := d.newStream(), d.alloc(bytes), s.zeros(manyRows), s.zeros(manyRows)
	in := s.buffer(c.WrapDevice(collectives.Int32, memory, manyRows))
	step := func(value byte) {
		d.fill(own, memory, value, bytes)
		s.must(c.After(own))
		s.request(c.AllReduceAsync(in, sum.Buffer(), collectives.Sum))
		s.must(c.Before(own))
		d.copy(own, s.pointer(copied.Buffer()), s.pointer(sum.Buffer()), bytes)
		d.synchronize(own)
	}
	s.allocatesNothing("ordering streams", func() { step(0) })
	for pass, delayed := range []stream{own, s.commStream()} {
		d.delay(delayed)
		step(byte((pass + 1) * (c.Rank() + 1)))
		s.expect(copied, func(int) int { return (pass + 1) * s.sumOfRanks() * everyByte })
	}
	s.must(in.Free()) // no request was waited for, but all have finished
	d.release(memory)
	d.destroy(own)
}

func (s *sequence) wrappedDevice() {
	c, d, n := s.comm, s.driver(), s.comm.Size()
	memory := d.alloc(4 * (5 + 2*n))
	wrap := func(from, length int) buffer {
		return s.buffer(c.WrapDevice(collectives.Int32, memory+uintptr(4*from), length))
	}
	send, recv, all := wrap(1, 2), wrap(3, 2), wrap(5, 2*n) // aligned to an element, and no more
	if s.err != nil {
		return
	}
	s.require(s.pointer(recv) == memory+12, "the buffer is not the program's memory")
	column, joined := s.result(send.Tensor(2, 1)), s.result(all.Tensor(2, n))
	s.must(collectives.CopyIn(column, []int32{int32(c.Rank() + 1), 1}))
	s.freedOnlyWhenIdle(send, recv)
	s.expect(s.result(recv.Tensor(2)), func(i int) int { return []int{s.sumOfRanks(), n}[i] })
	s.result(c.AllGatherAxis(column, collectives.LastAxis, joined))
	s.expect(joined, func(i int) int { return []int{i + 1, 1}[i/n] })
	for _, b := range []buffer{send, recv, all} {
		s.must(b.Free())
	}
	d.release(memory) // fails if the library has freed it
}

func (s *sequence) deviceMisuse() {
	const bytes = 2 << 20 // which the driver does not round up
	c, d := s.comm, s.driver()
	memory, pinned, onHost, ours := d.alloc(bytes), d.allocPinned(64), make([]int32, 1<<16), s.zeros(4)
	wrap := func(pointer uintptr, length int) error {
		return errOf(c.WrapDevice(collectives.Int32, pointer, length))
	}
	s.refuses(errOf(collectives.WrapSlice(c, onHost)), "is on a GPU")
	s.refuses(wrap(uintptr(unsafe.Pointer(&onHost[0])), 4), "not a device pointer")
	s.refuses(wrap(pinned, 4), "not a device pointer")
	s.refuses(wrap(0, 4), "not a device pointer")
	s.refuses(wrap(memory+4, bytes/4), "the allocation ends 2097148 bytes after")
	s.refuses(wrap(memory+2, 4), "not aligned to 4 bytes")
	s.refuses(wrap(memory, -1), "cannot wrap -1 elements")
	s.refuses(wrap(s.pointer(ours.Buffer()), 4), "overlaps another buffer")
	b := s.buffer(c.WrapDevice(collectives.Int32, memory, bytes/4))
	s.refuses(wrap(memory+64, 4), "overlaps another buffer")
	s.must(b.Free())
	s.refuses(errOf(b.Pointer()), "has been freed")
	d.release(memory)
	d.releasePinned(pinned)
	s.require(c.Device() >= 0, "the GPU has no ordinal")
}
