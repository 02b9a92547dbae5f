package nccllog

import (
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
)

// unknown fills a cell that the log does not give.
const unknown = "?"

// An operation is a routine, or one of the values below.
type operation routine.Routine

const (
	send operation = -1 - iota
	recv
	unnamed // TUNING lines name no routine before NCCL 2.23
)

func (o operation) String() string {
	switch o {
	case send:
		return "send"
	case recv:
		return "recv"
	case unnamed:
		return unknown
	}
	return routine.Routine(o).String()
}

func (o operation) pointToPoint() bool { return o == send || o == recv }

// blocks returns how many times the count argument fits in the operation's larger buffer.
func (o operation) blocks(ranks int) int64 {
	if o < 0 {
		return 1
	}
	return routine.Routine(o).Blocks(ranks)
}

type call struct {
	operation operation
	count     int64
	datatype  dtype.Type
	ranks     int
}

func (c call) shareBytes() int64 { return c.count * c.datatype.Size() }
func (c call) totalBytes() int64 { return c.shareBytes() * c.operation.blocks(c.ranks) }

// tooLarge reports whether a pattern file cannot hold c. No GPU could either.
func (c call) tooLarge() bool {
	return c.count > sheet.MaxNumber/c.datatype.Size()/c.operation.blocks(c.ranks)
}

// A tunedSize is how a TUNING line refers to its call.
type tunedSize struct {
	operation operation
	bytes     int64
	perRank   bool // from NCCL 2.24
}

// tunedSizes returns c as NCCL up to 2.22, 2.23, and later versions would refer to it.
func (c call) tunedSizes() [3]tunedSize {
	return [...]tunedSize{
		{unnamed, c.totalBytes(), false},
		{c.operation, c.totalBytes(), false},
		{c.operation, c.shareBytes(), true},
	}
}

// A choice is what NCCL's tuner picked. Its strings come from this package, never from the log,
// and a zero field is unknown.
type choice struct {
	algorithm, protocol string
	picoseconds         int64
}

// setIfUnknown keeps the first choice seen.
func (c *choice) setIfUnknown(other choice) {
	if c.algorithm == "" {
		*c = other
	}
}
