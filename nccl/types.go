package nccl

// #include "binding.h"
import "C"

// Type is an element type.
type Type int

// The element types.
const (
	Int8       Type = C.NCCL_INT8
	Uint8      Type = C.NCCL_UINT8
	Int32      Type = C.NCCL_INT32
	Uint32     Type = C.NCCL_UINT32
	Int64      Type = C.NCCL_INT64
	Uint64     Type = C.NCCL_UINT64
	Float16    Type = C.NCCL_FLOAT16
	Float32    Type = C.NCCL_FLOAT32
	Float64    Type = C.NCCL_FLOAT64
	Bfloat16   Type = C.NCCL_BFLOAT16
	Float8e4m3 Type = C.NCCL_FLOAT8E4M3
	Float8e5m2 Type = C.NCCL_FLOAT8E5M2
)

// Op is a reduction.
type Op int

// The reductions.
const (
	Sum  Op = C.NCCL_SUM
	Prod Op = C.NCCL_PROD
	Max  Op = C.NCCL_MAX
	Min  Op = C.NCCL_MIN
	Avg  Op = C.NCCL_AVG
)
