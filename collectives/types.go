package collectives

import "gocomm/internal/coll/dtype"

// DType is the type of a buffer's elements.
type DType int

// The element types. The fp8 types need NCCL 2.24, and an sm90 GPU to be reduced.
const (
	Int8       = DType(dtype.Int8)
	Uint8      = DType(dtype.Uint8)
	Int32      = DType(dtype.Int32)
	Uint32     = DType(dtype.Uint32)
	Int64      = DType(dtype.Int64)
	Uint64     = DType(dtype.Uint64)
	Float16    = DType(dtype.Float16)
	Float32    = DType(dtype.Float32)
	Float64    = DType(dtype.Float64)
	Bfloat16   = DType(dtype.Bfloat16)
	Float8e4m3 = DType(dtype.Float8e4m3)
	Float8e5m2 = DType(dtype.Float8e5m2)
)

func (t DType) String() string { return dtype.Type(t).String() }

// Op is a reduction.
type Op int

// The reductions. The Avg of integers is their sum divided by the number of ranks, rounded toward
// zero. For floats, host memory also divides last, so the sum must fit the type; NCCL scales first.
const (
	Sum  = Op(dtype.Sum)
	Prod = Op(dtype.Prod)
	Max  = Op(dtype.Max)
	Min  = Op(dtype.Min)
	Avg  = Op(dtype.Avg)
)

func (o Op) String() string { return dtype.Op(o).String() }
