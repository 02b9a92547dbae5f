package collectives

import (
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// Axes count from 0, or back from -1.
const (
	FirstAxis = 0
	LastAxis  = -1
)

// SplitAxis cuts an axis into one equal block per rank, and returns a copy of this rank's. It sends
// nothing. A length that the number of ranks does not divide is an error.
func (c *Comm) SplitAxis(in *Tensor, axis int, out Output) (*Tensor, error) {
	return c.finish(operation{name: "SplitAxis", routine: routine.Split, axis: axis}, in, out)
}

// SplitAxisAsync starts [Comm.SplitAxis]. On host memory it copies at once, unless earlier operations
// have yet to finish.
func (c *Comm) SplitAxisAsync(in *Tensor, axis int, out Output) (Handle, error) {
	return c.begin(operation{name: "SplitAxisAsync", routine: routine.Split, axis: axis, async: true}, in, out)
}

// AllGatherAxis gives every rank the inputs of all, joined along an axis in rank order. It undoes
// [Comm.SplitAxis].
func (c *Comm) AllGatherAxis(in *Tensor, axis int, out Output) (*Tensor, error) {
	return c.finish(operation{name: "AllGatherAxis", routine: routine.AllGather, axis: axis}, in, out)
}

// AllGatherAxisAsync starts [Comm.AllGatherAxis].
func (c *Comm) AllGatherAxisAsync(in *Tensor, axis int, out Output) (Handle, error) {
	return c.begin(operation{name: "AllGatherAxisAsync", routine: routine.AllGather, axis: axis, async: true}, in, out)
}

// AllGatherPieces gives every rank the inputs of all, unjoined: the result has a new first axis, and
// its [Tensor.Piece] i is rank i's input. That saves the copy which joining along a later axis takes.
func (c *Comm) AllGatherPieces(in *Tensor, out Output) (*Tensor, error) {
	return c.finish(operation{name: "AllGatherPieces", routine: routine.AllGather, stacks: true}, in, out)
}

// AllGatherPiecesAsync starts [Comm.AllGatherPieces].
func (c *Comm) AllGatherPiecesAsync(in *Tensor, out Output) (Handle, error) {
	return c.begin(operation{name: "AllGatherPiecesAsync", routine: routine.AllGather, stacks: true, async: true}, in, out)
}

// ReduceScatterAxis reduces the inputs of all ranks elementwise, and returns this rank's block of
// that, as [Comm.SplitAxis] cuts it.
func (c *Comm) ReduceScatterAxis(in *Tensor, axis int, op Op, out Output) (*Tensor, error) {
	return c.finish(operation{name: "ReduceScatterAxis", routine: routine.ReduceScatter, axis: axis, op: op}, in, out)
}

// ReduceScatterAxisAsync starts [Comm.ReduceScatterAxis].
func (c *Comm) ReduceScatterAxisAsync(in *Tensor, axis int, op Op, out Output) (Handle, error) {
	return c.begin(operation{name: "ReduceScatterAxisAsync", routine: routine.ReduceScatter, axis: axis, op: op, async: true}, in, out)
}

// operation is what one of the methods above asks for.
type operation struct {
	name          string
	routine       routine.Routine
	axis          int
	op            Op
	stacks, async bool
}

func (c *Comm) finish(o operation, in *Tensor, out Output) (*Tensor, error) {
	h, err := c.begin(o, in, out)
	return h.result, err
}

func (c *Comm) begin(o operation, in *Tensor, out Output) (h Handle, err error) {
	defer func() {
		if err != nil {
			h, err = Handle{}, fmt.Errorf("%s: %w", o.name, err)
		}
	}()
	if err := in.usable(); err != nil {
		return h, err
	}
	if err := in.data.waitForOtherComm(c); err != nil {
		return h, err
	}
	to, err := c.find(out)
	if err != nil {
		return h, err
	}
	if o.axis < 0 && o.axis+len(in.shape) >= 0 {
		o.axis += len(in.shape)
	}
	err = c.use(func() error {
		call, err := c.plan(o, in)
		if err != nil {
			return err
		}
		h.result, err = to.tensor(c, in, c.resultShape)
		if err != nil {
			return err
		}
		h.started, err = c.launch(call, o.async, &in.data, &h.result.data)
		return err
	})
	return h, err
}

// plan returns the call without its buffers, and leaves the result's shape in c.
func (c *Comm) plan(o operation, in *Tensor) (call backend.Call, err error) {
	if err := c.compareShapes(o, in); err != nil { // first, since what follows may fail on some ranks only
		return call, err
	}
	c.resultShape, err = o.appendShape(c.resultShape[:0], in.shape, c.Size())
	if err != nil {
		return call, err
	}
	call = backend.Call{
		Routine: o.routine, Type: in.data.dtype, Op: dtype.Op(o.op),
		Count: in.data.length / o.routine.SendBlocks(c.Size()), Rows: product(in.shape[:o.axis]),
	}
	if !call.Op.Valid() {
		return call, fmt.Errorf("%s is not a reduction", o.op)
	}
	if c.Size() == 1 { // a given output gets a plain copy
		call.Routine, call.Rows = routine.Split, 1
	}
	return call, c.backend.Supports(call)
}

func (o operation) appendShape(result, in []int, ranks int) ([]int, error) {
	if o.stacks {
		return append(append(result, ranks), in...), nil
	}
	if o.axis < 0 || o.axis >= len(in) {
		return result, fmt.Errorf("shape %v has no axis %d", in, o.axis)
	}
	result = append(result, in...)
	switch length := &result[o.axis]; {
	case o.routine == routine.AllGather && *length > maxBytes/ranks:
		return result, fmt.Errorf("axis %d of shape %v overflows when %d ranks join it", o.axis, in, ranks)
	case o.routine == routine.AllGather:
		*length *= ranks
	case *length%ranks != 0:
		return result, fmt.Errorf("axis %d of shape %v does not divide among %d ranks", o.axis, in, ranks)
	default:
		*length /= ranks
	}
	return result, nil
}

func (c *Comm) launch(call backend.Call, async bool, in, out *Buffer) (Request, error) {
	if call.Count == 0 || *in == *out {
		return in.written, nil
	}
	call.Send, call.Recv = in.address(), out.address()
	if !async {
		return Request{}, c.doBound(call)
	}
	c.group = append(c.group[:0], call)
	started, err := c.start(c.group)
	if err != nil {
		return Request{}, err
	}
	in.used, out.used, out.written = started, started, started
	return started, nil
}
