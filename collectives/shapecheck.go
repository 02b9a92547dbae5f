package collectives

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// descriptionBytes is the room that each rank has to say what it is doing.
const descriptionBytes = 256

// CheckShapes turns a check on or off, for c and the communicators later split from it. With it, every
// tensor operation first compares the operation, type, shape and axis of all ranks, and fails on all
// if they differ. Without it, such a difference hangs the ranks or corrupts their data.
//
// All ranks must make the same choice. The check costs one small blocking collective, even in a split
// or an asynchronous form, so it is meant for debugging.
func (c *Comm) CheckShapes(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checksShapes = on
}

func (c *Comm) compareShapes(o operation, in *Tensor) error {
	if !c.checksShapes || c.Size() == 1 {
		return nil
	}
	all, err := c.gatherDescriptions(o.describe(in))
	if err != nil {
		return err
	}
	of := func(rank int) []byte { return bytes.TrimRight(all[rank*descriptionBytes:][:descriptionBytes], "\x00") }
	for rank := range c.Size() {
		if !bytes.Equal(of(rank), of(0)) {
			return fmt.Errorf("the ranks differ: rank 0 has %s, but rank %d has %s", of(0), rank, of(rank))
		}
	}
	return nil
}

func (o operation) describe(in *Tensor) string {
	text := fmt.Sprintf("%s of %s %v", o.name, in.DType(), in.shape)
	if !o.stacks {
		text += fmt.Sprintf(" along axis %d", o.axis)
	}
	if o.routine.Reduces() {
		text += " by " + o.op.String()
	}
	if len(text) > descriptionBytes {
		text = fmt.Sprintf("%.200s... (digest %.16x)", text, sha256.Sum256([]byte(text)))
	}
	return text
}

func (c *Comm) gatherDescriptions(own string) (all []byte, err error) {
	all = make([]byte, descriptionBytes*c.Size())
	copy(all[c.Rank()*descriptionBytes:], own)
	if c.descriptions == nil {
		c.descriptions, err = c.backend.Alloc(int64(len(all)))
		if err != nil {
			return nil, err
		}
	}
	if err := c.descriptions.Write(0, all); err != nil {
		return nil, err
	}
	call := backend.Call{Routine: routine.AllGather, Type: dtype.Uint8, Count: descriptionBytes}
	if err := c.doBound(c.backend.InPlace(call, c.descriptions.Address())); err != nil {
		return nil, err
	}
	return all, c.descriptions.Read(0, all)
}
