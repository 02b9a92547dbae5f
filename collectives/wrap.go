package collectives

import (
	"errors"
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
)

// WrapSlice returns a buffer of T's type that is the slice's own memory. It needs the host backend, and is not
// collective. The memory may be Go's or C's. Go's is pinned, and kept from the collector, until [Buffer.Free].
//
// While an asynchronous call is using the buffer, the program must not write to the slice, nor read what the
// call receives. Memory is wrapped once: use [Buffer.Slice] for its parts.
func WrapSlice[T Element](c *Comm, values []T) (*Buffer, error) {
	return c.WrapBytes(DType(typeOf[T]()), bytesOf(values))
}

// WrapBytes is [WrapSlice] for any type, such as Bfloat16. The data must be whole elements, and aligned to one.
func (c *Comm) WrapBytes(t DType, data []byte) (*Buffer, error) {
	host, onHost := c.backend.(backend.OnHost)
	switch {
	case !onHost:
		return nil, errors.New("cannot wrap host memory, because this communicator is on a GPU; copy it with FromSlice, or use WrapDevice")
	case !dtype.Type(t).Valid():
		return nil, fmt.Errorf("%s is not an element type", t)
	}
	size := int(dtype.Type(t).Size())
	if len(data)%size != 0 {
		return nil, fmt.Errorf("cannot wrap %d bytes as %s, whose elements take %d", len(data), t, size)
	}
	if len(data) == 0 {
		return c.Alloc(t, 0)
	}
	return c.wrap(t, len(data)/size, func() (backend.Memory, error) { return host.Wrap(data), nil })
}

// WrapDevice returns a buffer that is the program's own GPU memory, as from cudaMalloc or cuMemAlloc. It is not
// collective. The range must lie inside one allocation on [Comm.Device], and be aligned to an element.
//
// The program frees its memory after [Buffer.Free] has succeeded. Memory is wrapped once: use [Buffer.Slice]
// for its parts.
func (c *Comm) WrapDevice(t DType, pointer uintptr, length int) (*Buffer, error) {
	switch {
	case c.gpu == nil:
		return nil, errors.New("cannot wrap a device pointer, because this communicator is on host memory; use WrapSlice")
	case !isBufferSize(t, length):
		return nil, fmt.Errorf("cannot wrap %d elements of %s", length, t)
	case length == 0:
		return c.Alloc(t, 0)
	}
	return c.wrap(t, length, func() (backend.Memory, error) { return c.gpu.Wrap(pointer, int64(length)*dtype.Type(t).Size()) })
}

func (c *Comm) wrap(t DType, length int, borrow func() (backend.Memory, error)) (*Buffer, error) {
	b := &Buffer{dtype: dtype.Type(t), length: int64(length)}
	err := c.use(func() error {
		memory, err := borrow()
		if err != nil {
			return err
		}
		b.allocation = c.newAllocation(memory, b.bytes())
		b.wrapped = true
		if size := b.dtype.Size(); b.base%uintptr(size) != 0 {
			return errors.Join(fmt.Errorf("the address %#x is not aligned to %d bytes", b.base, size), memory.Free())
		}
		if !c.session.exposeAlone(b.allocation) {
			return errors.Join(errWrappedTwice, memory.Free())
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot wrap %d elements of %s: %w", length, t, err)
	}
	return b, nil
}

// Two buffers on one range would not see each other's asynchronous calls.
var errWrappedTwice = errors.New("the memory overlaps another buffer; use a Slice of that one, or free it first")

func (a *allocation) unwrap() error {
	done, err := a.used.pollInTurn()
	if err != nil {
		return err
	}
	if !done {
		return errors.New("an asynchronous call is still using the wrapped memory; wait for the call, and then free the buffer")
	}
	return a.release()
}

// Pointer returns the address of the first element: a device pointer on a GPU, and otherwise a host address for
// C code. It is valid until the buffer is freed or, in a [Named] buffer, until the next operation with that name.
//
// Pointer waits for nothing, and the library does not see what the program does there. Order kernels against
// calls with [Comm.After] and [Comm.Before], and let them finish before reading, setting or freeing the buffer.
func (b *Buffer) Pointer() (uintptr, error) {
	if err := b.usable(); err != nil {
		return 0, err
	}
	if !b.exposed {
		b.session.expose(b.allocation)
	}
	return b.address(), nil
}

func (s *session) expose(a *allocation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exposed[a], a.exposed = struct{}{}, true
}

// exposeAlone is expose, unless the memory overlaps some that is exposed already.
func (s *session) exposeAlone(a *allocation) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.exposed {
		if a.base < other.base+uintptr(other.size) && other.base < a.base+uintptr(a.size) {
			return false
		}
	}
	s.exposed[a], a.exposed = struct{}{}, true
	return true
}

func (s *session) forget(a *allocation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.exposed, a)
}
