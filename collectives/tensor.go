package collectives

import (
	"fmt"
	"math"
	"slices"

	"gocomm/internal/coll/dtype"
)

// maxBytes leaves room to add two sizes.
const maxBytes = math.MaxInt64 / 2

// Tensor is a row-major array in the backend's memory, with any number of axes. Like a [Buffer], it
// works with every communicator of the job until it is freed or world.Run returns, and one goroutine
// at a time may use it. [FromSlice], [ToSlice], [CopyIn] and [CopyOut] move its values.
type Tensor struct {
	data   Buffer
	shape  []int
	pieces map[int]*Tensor
}

// NewTensor returns a tensor of zeros. An axis may have length 0, and a tensor without axes holds one
// element. It is not collective.
func (c *Comm) NewTensor(t DType, shape ...int) (*Tensor, error) {
	length, err := elements(dtype.Type(t), shape)
	if err != nil {
		return nil, err
	}
	data, err := c.Alloc(t, int(length))
	if err != nil {
		return nil, err
	}
	return &Tensor{data: *data, shape: slices.Clone(shape)}, nil
}

// elements checks a shape. The other axes must not overflow even if one is empty, since their products
// are used too.
func elements(t dtype.Type, shape []int) (int64, error) {
	if !t.Valid() {
		return 0, fmt.Errorf("%s is not an element type", t)
	}
	room := maxBytes / t.Size()
	for _, length := range shape {
		if length < 0 {
			return 0, fmt.Errorf("shape %v has a negative length", shape)
		}
		room /= int64(max(length, 1))
		if room == 0 {
			return 0, fmt.Errorf("shape %v of %s overflows the address space", shape, t)
		}
	}
	return product(shape), nil
}

func product(lengths []int) int64 {
	all := int64(1)
	for _, length := range lengths {
		all *= int64(length)
	}
	return all
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.data.DType() }

// Shape returns a copy of the lengths of the axes.
func (t *Tensor) Shape() []int { return slices.Clone(t.shape) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.data.Len() }

// Buffer returns the elements in row-major order, in t's own memory. It gives a tensor the other
// collectives, such as [Comm.AllReduce], and its raw bytes.
func (t *Tensor) Buffer() *Buffer {
	if t == nil {
		return nil
	}
	data := t.data
	return &data
}

// Piece returns the tensor at an index of the first axis, without that axis. It shares t's memory.
func (t *Tensor) Piece(index int) (*Tensor, error) {
	if err := t.usable(); err != nil {
		return nil, err
	}
	if len(t.shape) == 0 || index < 0 || index >= t.shape[0] {
		return nil, fmt.Errorf("shape %v has no piece %d", t.shape, index)
	}
	if t.pieces == nil {
		t.pieces = map[int]*Tensor{}
	}
	if t.pieces[index] == nil {
		piece := &Tensor{data: t.data, shape: slices.Clone(t.shape[1:])}
		piece.data.length = product(piece.shape)
		piece.data.start += int64(index) * piece.data.length
		t.pieces[index] = piece
	}
	return t.pieces[index], nil
}

// Free releases the memory that t shares with its pieces. An asynchronous operation that is using it
// keeps it until it has finished.
func (t *Tensor) Free() error {
	if err := t.usable(); err != nil {
		return err
	}
	return t.data.Free()
}

func (t *Tensor) usable() error { return t.allocation().check("tensor") }

func (t *Tensor) allocation() *allocation {
	if t == nil {
		return nil
	}
	return t.data.allocation
}

// reset gives t other data and another shape. It does nothing if t has them already.
func (t *Tensor) reset(data Buffer, shape []int) *Tensor {
	if t.data != data || !slices.Equal(t.shape, shape) {
		t.data, t.shape = data, append(t.shape[:0], shape...)
		clear(t.pieces)
	}
	return t
}
