// Package verify gives a collective inputs that differ by rank and position, and checks its output.
// It works through a small window, so a buffer of any size, on any backend, costs little host memory.
package verify

import (
	"bytes"
	"crypto/subtle"
	"fmt"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

const (
	windowBytes = 1 << 20
	// averageTolerance is in units in the last place.
	averageTolerance = 2
)

// Case is one rank's part in a call, and the allocations that the call's buffers lie in.
type Case struct {
	backend.Call
	Member                 routine.Member
	SendMemory, RecvMemory backend.Memory
}

// Mismatch describes the wrong elements in one rank's output.
type Mismatch struct {
	Elements  int64
	Index     int64 // of the first
	Got, Want string
}

// Checker fills and checks buffers.
type Checker struct {
	progress  func()
	got, want []byte

	tiled         tileKey
	input, result []byte
}

type tileKey struct {
	operands
	rank   int
	period int64
}

// NewChecker returns a checker that calls progress after each window.
func NewChecker(progress func()) *Checker {
	return &Checker{progress: progress, got: make([]byte, windowBytes), want: make([]byte, windowBytes)}
}

// Fill writes the call's input, and sets each other byte of its output to what it must not become.
func (k *Checker) Fill(c Case) error {
	sendBytes := c.BlockBytes() * c.Routine.SendBlocks(c.Member.Ranks)
	recvBytes := c.BlockBytes() * c.Routine.RecvBlocks(c.Member.Ranks)
	sends := c.Routine.Sends(c.Member)
	if inputCoversOutput := sends && c.Send <= c.Recv && c.Recv+uintptr(recvBytes) <= c.Send+uintptr(sendBytes); !inputCoversOutput {
		if err := k.expected(c, func(want []byte, offset int64) error {
			complement(want)
			return c.RecvMemory.Write(int64(c.Recv-c.RecvMemory.Address())+offset, want)
		}); err != nil {
			return err
		}
	}
	if !sends {
		return nil
	}
	write := func(data []byte, offset int64) error {
		return c.SendMemory.Write(int64(c.Send-c.SendMemory.Address())+offset, data)
	}
	if c.Splits != nil {
		return k.shares(c, c.Splits.Send, func(peer int) source { return pairNoise(c.Member.Rank, peer) }, write)
	}
	input := noise(c.Member.Rank)
	if c.Routine.Reduces() {
		input, _ = k.reduction(c)
	}
	return k.windows(input, 0, sendBytes, write)
}

// Check compares the call's output with what Fill's input must give.
func (k *Checker) Check(c Case) (Mismatch, error) {
	var m Mismatch
	err := k.expected(c, func(want []byte, offset int64) error {
		got, err := k.read(c.RecvMemory, int64(c.Recv-c.RecvMemory.Address())+offset, len(want))
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			m.add(c, got, want, offset)
		}
		return nil
	})
	return m, err
}

// mapped is memory that the host can read where it lies.
type mapped interface{ Contents() []byte }

func (k *Checker) read(memory backend.Memory, offset int64, length int) ([]byte, error) {
	if m, ok := memory.(mapped); ok {
		return m.Contents()[offset:][:length], nil
	}
	return k.got[:length], memory.Read(offset, k.got[:length])
}

var ones = bytes.Repeat([]byte{0xff}, 4<<10)

// complement uses XORBytes for its vector instructions, which Go's compiler does not give to a loop.
func complement(data []byte) {
	for part := range slices.Chunk(data, len(ones)) {
		subtle.XORBytes(part, part, ones)
	}
}

// expected visits the output that this rank must receive, in order.
func (k *Checker) expected(c Case, visit func(want []byte, offset int64) error) error {
	if !c.Routine.Receives(c.Member) {
		return nil
	}
	if c.Splits != nil {
		return k.shares(c, c.Splits.Recv, func(peer int) source { return pairNoise(peer, c.Member.Rank) }, visit)
	}
	if c.Rows > 1 {
		return k.windows(k.tensorOutput(c), 0, c.BlockBytes()*c.Routine.RecvBlocks(c.Member.Ranks), visit)
	}
	from := int64(c.Routine.SourceBlock(c.Member)) * c.BlockBytes()
	for block := range c.Routine.RecvBlocks(c.Member.Ranks) {
		var data source
		if c.Routine.Reduces() {
			_, data = k.reduction(c)
		} else {
			data = noise(c.Routine.Origin(c.Member, int(block)))
		}
		if err := k.windows(data, from, c.BlockBytes(), func(want []byte, offset int64) error {
			return visit(want, block*c.BlockBytes()+offset)
		}); err != nil {
			return err
		}
	}
	return nil
}

// shares visits one buffer of an alltoallv, which has so many elements for each peer.
func (k *Checker) shares(c Case, counts []int64, dataOf func(peer int) source, visit func(window []byte, offset int64) error) error {
	var start int64
	for peer, count := range counts {
		length := count * c.Type.Size()
		if err := k.windows(dataOf(peer), 0, length, func(window []byte, offset int64) error { return visit(window, start+offset) }); err != nil {
			return err
		}
		start += length
	}
	return nil
}

func (k *Checker) windows(data source, from, length int64, visit func(window []byte, offset int64) error) error {
	for offset := int64(0); offset < length; offset += windowBytes {
		window := k.want[:min(windowBytes, length-offset)]
		data(window, from+offset)
		if err := visit(window, offset); err != nil {
			return err
		}
		k.progress()
	}
	return nil
}

// reduction returns this rank's input and the result. A sweep over sizes computes them once.
func (k *Checker) reduction(c Case) (input, result source) {
	o := newOperands(c.Type, c.Op, c.Member.Ranks)
	if key := (tileKey{o, c.Member.Rank, o.period(c.Count)}); key != k.tiled {
		k.tiled = key
		k.input = o.tile(key.period, func(position int64) float64 { return o.input(key.rank, position) })
		k.result = o.tile(key.period, o.result)
	}
	return repeat(k.input), repeat(k.result)
}

func (m *Mismatch) add(c Case, got, want []byte, offset int64) {
	t := c.Type
	rounded := c.Routine.Reduces() && c.Op == dtype.Avg && t.Float()
	for i := int64(0); i < int64(len(want)); i += t.Size() {
		g, w := t.Bits(got[i:]), t.Bits(want[i:])
		if g == w || rounded && unitsApart(t, g, w) <= averageTolerance {
			continue
		}
		m.Elements++
		if m.Elements == 1 {
			m.Index, m.Got, m.Want = (offset+i)/t.Size(), show(t, got[i:]), show(t, want[i:])
		}
	}
}

// show gives the bits too: data that is only moved is noise, which may read as NaN.
func show(t dtype.Type, element []byte) string {
	return fmt.Sprintf("%.9g (%#x)", t.Value(element), t.Bits(element))
}

// unitsApart counts the representable values between two floats.
func unitsApart(t dtype.Type, a, b uint64) uint64 {
	x, y := a&^t.SignBit(), b&^t.SignBit()
	if (a^b)&t.SignBit() != 0 {
		return x + y
	}
	return max(x, y) - min(x, y)
}
