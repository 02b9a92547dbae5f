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
func (c *Comm) Alloc(t DType, length int) (*Buffer, error) {
	b := &Buffer{dtype: dtype.Type(t), length: int64(length)}
	if !b.dtype.Valid() || length < 0 || b.length > maxBytes/b.dtype.Size() {
		return nil, fmt.Errorf("cannot allocate %d elements of %s", length, t)
	}
	err := c.use(func() (err error) {
		b.allocation, err = c.allocate(b.bytes())
		if err != nil || length == 0 {
			return err
		}
		return b.memory.Zero(0, b.bytes())
	})
	if err != nil {
		return nil, err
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

// Free releases the memory that b shares with its slices.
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
	}
	return b.release()
}

func (b *Buffer) write(offset int64, data []byte) error {
	if err := b.used.wait(); err != nil {
		return err
	}
	return b.memory.Write(b.offset()+offset, data)
}

func (b *Buffer) read(offset int64, data []byte) error {
	if err := b.written.wait(); err != nil {
		return err
	}
	return b.memory.Read(b.offset()+offset, data)
}

func (b *Buffer) usable() error {
	if b == nil {
		b = new(Buffer)
	}
	return b.check("buffer")
}

func (b *Buffer) bytes() int64     { return b.length * b.dtype.Size() }
func (b *Buffer) offset() int64    { return b.start * b.dtype.Size() }
func (b *Buffer) address() uintptr { return b.memory.Address() + uintptr(b.offset()) }

func (b *Buffer) overlaps(other *Buffer) bool {
	return b.allocation == other.allocation && b.start < other.start+other.length && other.start < b.start+b.length
}
