package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

type tensor = *collectives.Tensor

// form is how an operation is made to finish.
type form int

const (
	blocking form = iota
	waited
	polled
	forms
)

// target is the kind of Output that an operation gets.
type target int

const (
	newTensor target = iota
	givenTensor
	namedBuffer
	targets
)

// tensorTrial checks every operation on one shape, whose axis divides among the ranks.
type tensorTrial struct {
	comm   *collectives.Comm
	Shape  []int
	Axis   int
	Type   dtype.Type
	Op     dtype.Op
	Form   form
	Target target

	owned []tensor
}

func (t *tensorTrial) axis() int { return (t.Axis + len(t.Shape)) % len(t.Shape) }

func (t *tensorTrial) blockShape() []int {
	shape := slices.Clone(t.Shape)
	shape[t.axis()] /= t.comm.Size()
	return shape
}

func product(lengths []int) int {
	all := 1
	for _, length := range lengths {
		all *= length
	}
	return all
}

// block returns the elements whose index along the axis lies in a rank's share.
func (t *tensorTrial) block(whole []byte, rank int) []byte {
	stride, length := product(t.Shape[t.axis()+1:])*int(t.Type.Size()), t.Shape[t.axis()]
	block := make([]byte, 0, len(whole)/t.comm.Size())
	for offset := 0; offset < len(whole); offset += stride {
		if index := offset / stride % length; index*t.comm.Size()/length == rank {
			block = append(block, whole[offset:][:stride]...)
		}
	}
	return block
}

func (t *tensorTrial) run() (err error) {
	defer func() {
		for _, each := range t.owned {
			err = errors.Join(err, each.Free())
		}
	}()
	// The second runs even if the first failed on this rank, since the others wait for it.
	return errors.Join(t.gatherUndoesSplit(), t.reduceScatterIsSplitOfAllReduce())
}

func (t *tensorTrial) gatherUndoesSplit() error {
	c, data := t.comm, make([]byte, product(t.Shape)*int(t.Type.Size()))
	for offset := range data {
		data[offset] = label(0, offset)
	}
	whole, err := t.tensor(t.Shape, data)
	if err != nil {
		return err
	}
	part, err := t.result("part", t.blockShape(), t.block(data, c.Rank()),
		func(out collectives.Output) (tensor, error) { return c.SplitAxis(whole, t.Axis, out) },
		func(out collectives.Output) (collectives.Handle, error) { return c.SplitAxisAsync(whole, t.Axis, out) })
	if err != nil {
		return err
	}
	if _, err := t.result("joined", t.Shape, data,
		func(out collectives.Output) (tensor, error) { return c.AllGatherAxis(part, t.Axis, out) },
		func(out collectives.Output) (collectives.Handle, error) {
			return c.AllGatherAxisAsync(part, t.Axis, out)
		}); err != nil {
		return err
	}
	var blocks [][]byte
	for rank := range c.Size() {
		blocks = append(blocks, t.block(data, rank))
	}
	pieces, err := t.result("pieces", append([]int{c.Size()}, t.blockShape()...), slices.Concat(blocks...),
		func(out collectives.Output) (tensor, error) { return c.AllGatherPieces(part, out) },
		func(out collectives.Output) (collectives.Handle, error) { return c.AllGatherPiecesAsync(part, out) })
	if err != nil {
		return err
	}
	piece, err := pieces.Piece(c.Size() - 1)
	if err != nil {
		return err
	}
	return errors.Join(holds("the last piece", piece, t.blockShape(), blocks[c.Size()-1]), holds("the input", whole, t.Shape, data))
}

func (t *tensorTrial) reduceScatterIsSplitOfAllReduce() error {
	c, size, op := t.comm, int(t.Type.Size()), collectives.Op(t.Op)
	data := make([]byte, product(t.Shape)*size)
	for i := range product(t.Shape) {
		t.Type.Put(data[i*size:], operand(t.Type, t.Op, c.Rank(), c.Size(), i))
	}
	in, err := t.tensor(t.Shape, data)
	if err != nil {
		return err
	}
	all, err := t.tensor(t.Shape, data)
	if err != nil {
		return err
	}
	if err := c.AllReduce(all.Buffer(), all.Buffer(), op); err != nil {
		return err
	}
	reduced, err := all.Buffer().Bytes()
	if err != nil {
		return err
	}
	if _, err = t.result("share", t.blockShape(), t.block(reduced, c.Rank()),
		func(out collectives.Output) (tensor, error) { return c.ReduceScatterAxis(in, t.Axis, op, out) },
		func(out collectives.Output) (collectives.Handle, error) {
			return c.ReduceScatterAxisAsync(in, t.Axis, op, out)
		}); err != nil {
		return err
	}
	return holds("the input", in, t.Shape, data)
}

// tensor leaves zeros if there is no data.
func (t *tensorTrial) tensor(shape []int, data []byte) (tensor, error) {
	made, err := t.comm.NewTensor(collectives.DType(t.Type), shape...)
	if err != nil {
		return nil, err
	}
	t.owned = append(t.owned, made)
	if data == nil {
		return made, nil
	}
	return made, made.Buffer().SetBytes(data)
}

// result makes an operation in the trial's form and to its target, and checks what comes back.
func (t *tensorTrial) result(name string, shape []int, want []byte,
	do func(collectives.Output) (tensor, error), start func(collectives.Output) (collectives.Handle, error),
) (got tensor, err error) {
	var out collectives.Output
	switch t.Target {
	case givenTensor:
		if out, err = t.tensor(shape, nil); err != nil {
			return nil, err
		}
	case namedBuffer:
		out = collectives.Named(name)
	}
	if t.Form == blocking {
		got, err = do(out)
	} else if h, startErr := start(out); startErr != nil {
		err = startErr
	} else {
		for done := t.Form == waited; !done && err == nil; {
			done, err = h.Done()
		}
		got, err = h.Wait()
	}
	switch {
	case err != nil:
		return nil, err
	case t.Target == givenTensor && out != got:
		return nil, fmt.Errorf("%s is not in the given tensor", name)
	case t.Target == newTensor:
		t.owned = append(t.owned, got)
	}
	return got, holds(name, got, shape, want)
}

func holds(name string, t tensor, shape []int, want []byte) error {
	got, err := t.Buffer().Bytes()
	switch {
	case err != nil:
		return err
	case !slices.Equal(t.Shape(), shape):
		return fmt.Errorf("%s has shape %v, want %v", name, t.Shape(), shape)
	case !bytes.Equal(got, want):
		return fmt.Errorf("%s holds wrong data", name)
	}
	return nil
}
