package collectives

import (
	"errors"
	"fmt"
	"slices"
)

// Output says where a tensor operation puts its result:
//
//   - nil, or a nil *Tensor: in a new tensor, which the caller frees.
//   - A *[Tensor] of the result's type and shape, which does not overlap the input: in that.
//   - A [Named] buffer: in that.
//
// With one rank the result equals the input. So the operation returns the input itself, in place of a
// new or a named tensor, and copies nothing. The caller may still free both, as on more ranks. Only a
// *Tensor other than the input is written to. An input in wrapped memory is copied, as on more ranks.
type Output interface{ output() }

// Named is a reusable buffer that a communicator keeps until it is closed. It is made on first use, and
// grows as needed. The next operation with that name overwrites the tensor, shape and all.
type Named string

func (Named) output()   {}
func (*Tensor) output() {}

type namedBuffer struct {
	memory   *allocation // nil until a result needs some
	capacity int64
	tensor   Tensor
}

// destination is an Output that has been looked up. At most one field is set.
type destination struct {
	given *Tensor
	named *namedBuffer
}

// find returns where an output is, once no other communicator is using it.
func (c *Comm) find(out Output) (d destination, err error) {
	switch out := out.(type) {
	case nil:
		return d, nil
	case *Tensor:
		return destination{given: out}, out.allocation().waitForOtherComm(c)
	case Named:
		err := c.use(func() error {
			if c.buffers[out] == nil {
				c.buffers[out] = new(namedBuffer)
			}
			d.named = c.buffers[out]
			return nil
		})
		if err != nil {
			return d, err
		}
		return d, d.named.memory.waitForOtherComm(c)
	default:
		return d, errors.New("the output is not nil, a *Tensor or a Named")
	}
}

var errOverlap = errors.New("the output overlaps the input")

// tensor returns the tensor for a result of the input's type. If that is the input's own memory,
// there is nothing left to do.
func (d destination) tensor(c *Comm, in *Tensor, shape []int) (*Tensor, error) {
	length, err := elements(in.data.dtype, shape)
	data := Buffer{dtype: in.data.dtype, length: length}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the result's %w", err)
	case d.given != nil:
		return d.given, d.given.canHold(in, shape, c.Size())
	case c.Size() == 1 && !in.data.wrapped: // the owner may take wrapped memory back while the result is in use
		return d.alias(in, shape), nil
	case d.named == nil:
		data.allocation, err = c.allocate(data.bytes())
		return new(Tensor).reset(data, shape), err
	case d.named.memory == in.allocation():
		return nil, errOverlap
	}
	if err := d.named.reserve(c, data.bytes()); err != nil {
		return nil, err
	}
	data.allocation = d.named.memory
	return d.named.tensor.reset(data, shape), nil
}

func (t *Tensor) canHold(in *Tensor, shape []int, ranks int) error {
	if err := t.allocation().check("output tensor"); err != nil {
		return err
	}
	switch {
	case t.data.dtype != in.data.dtype:
		return fmt.Errorf("the input holds %s but the output holds %s", in.data.dtype, t.data.dtype)
	case !slices.Equal(t.shape, shape):
		return fmt.Errorf("the output has shape %v, and needs %v", t.shape, shape)
	case t.data.overlaps(&in.data) && (ranks > 1 || t.data != in.data):
		return errOverlap
	}
	return nil
}

// alias returns the input as a result.
func (d destination) alias(in *Tensor, shape []int) *Tensor {
	if d.named == nil {
		in.data.aliases++
	}
	switch {
	case slices.Equal(in.shape, shape):
		return in
	case d.named == nil:
		return new(Tensor).reset(in.data, shape)
	default:
		return d.named.tensor.reset(in.data, shape)
	}
}

func (b *namedBuffer) reserve(c *Comm, bytes int64) error {
	if b.memory != nil && bytes <= b.capacity {
		return nil
	}
	if err := b.release(); err != nil {
		return err
	}
	memory, err := c.allocate(bytes)
	if err == nil {
		b.memory, b.capacity, memory.named = memory, bytes, true
	}
	return err
}

func (b *namedBuffer) release() error {
	memory := b.memory
	if memory == nil {
		return nil
	}
	b.memory = nil
	return memory.release()
}
