package collectives

import (
	"errors"
	"fmt"

	"gocomm/internal/coll/dtype"
)

// Buffer is a run of elements in the backend's memory. It works with every communicator of the job,
// until it is freed or world.Run returns. One goroutine at a time may use it.
type Buffer struct {
	*allocation
	dtype         dtype.Type
	start, length int64 // in elements
}

// Alloc returns a buffer of zeros. It is not collective.
func (c *Comm) Alloc(t DType, length int) (b *Buffer, err error) {
	if !isBufferSize(t, length) {
		return nil, fmt.Errorf("cannot allocate %d elements of %s", length, t)
	}
	err = c.use(func() (err error) {
		b, err = c.zeros(dtype.Type(t), int64(length))
		return err
	})
	return b, err
}

func isBufferSize(t DType, length int) bool {
	return dtype.Type(t).Valid() && length >= 0 && int64(length) <= maxBytes/dtype.Type(t).Size()
}

func (c *Comm) zeros(t dtype.Type, length int64) (*Buffer, error) {
	memory, err := c.allocate(length * t.Size())
	if err != nil {
		return nil, err
	}
	b := &Buffer{allocation: memory, dtype: t, length: length}
	if length == 0 {
		return b, nil
	}
	if err := b.memory.Zero(0, b.bytes()); err != nil {
		return nil, errors.Join(err, b.release())
	}
	return b, nil
}

// DType returns the type of the elements.
func (b *Buffer) DType() DType { return DType(b.dtype) }

// Len returns the number of elements.
func (b *Buffer) Len() int { return int(b.length) }

// Slice returns elements from up to, but not including, to. It shares b's memory.
func (b *Buffer) Slice(from, to int) (*Buffer, error) {
	if from < 0 || from > to || to > b.Len() {
		return nil, fmt.Errorf("cannot take elements %d to %d of %d", from, to, b.length)
	}
	return &Buffer{b.allocation, b.dtype, b.start + int64(from), int64(to - from)}, nil
}

// Tensor returns the buffer's elements as a row-major tensor. It shares b's memory.
func (b *Buffer) Tensor(shape ...int) (*Tensor, error) {
	if err := b.usable(); err != nil {
		return nil, err
	}
	length, err := elements(b.dtype, shape)
	if err != nil {
		return nil, err
	}
	if length != b.length {
		return nil, fmt.Errorf("shape %v has %d elements, but the buffer has %d", shape, length, b.length)
	}
	return new(Tensor).reset(*b, shape), nil
}

// SetBytes overwrites the buffer with little-endian data of exactly its size.
func (b *Buffer) SetBytes(data []byte) error {
	if err := b.usable(); err != nil {
		return err
	}
	if int64(len(data)) != b.bytes() {
		return fmt.Errorf("%d elements of %s take %d bytes, not %d", b.length, b.dtype, b.bytes(), len(data))
	}
	return b.write(0, data)
}

// Bytes returns a copy of the buffer's data.
func (b *Buffer) Bytes() ([]byte, error) {
	if err := b.usable(); err != nil {
		return nil, err
	}
	data := make([]byte, b.bytes())
	return data, b.read(0, data)
}

// Free releases the memory that b shares with its slices. An asynchronous call that is using it keeps it
// until it has finished.
//
// Wrapped memory goes back to its owner instead. While a call is using it, Free fails and changes nothing.
func (b *Buffer) Free() error {
	if err := b.usable(); err != nil {
		return err
	}
	switch {
	case b.aliases > 0:
		b.aliases--
		return nil
	case b.named:
		return errors.New("a named buffer is freed by closing its communicator")
	case b.wrapped:
		return b.unwrap()
	}
	return b.release()
}

func (b *Buffer) write(offset int64, data []byte) error {
	if err := b.used.Wait(); err != nil {
		return err
	}
	return b.memory.Write(b.offset()+offset, data)
}

func (b *Buffer) read(offset int64, data []byte) error {
	if err := b.written.Wait(); err != nil {
		return err
	}
	return b.memory.Read(b.offset()+offset, data)
}

func (b *Buffer) usable() error {
	if b == nil {
		return errors.New("the buffer is missing")
	}
	return b.check("buffer")
}

func (b *Buffer) bytes() int64     { return b.length * b.dtype.Size() }
func (b *Buffer) offset() int64    { return b.start * b.dtype.Size() }
func (b *Buffer) address() uintptr { return b.base + uintptr(b.offset()) }

func (b *Buffer) overlaps(other *Buffer) bool {
	return b.allocation == other.allocation && b.start < other.start+other.length && other.start < b.start+b.length
}
