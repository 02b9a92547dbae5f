// Package nccltests lets gocomm stand in for nccl-tests. It has that program's names, order of calls,
// environment variables, table, JSON and exit codes.
package nccltests

import (
	"errors"
	"path/filepath"
	"strings"

	"gocomm/internal/backend/gpu"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
)

// release is the nccl-tests whose flags and formats these are.
const release = "2.19.6"

var twoWords = map[routine.Routine]string{
	routine.AllReduce: "all_reduce", routine.AllGather: "all_gather", routine.ReduceScatter: "reduce_scatter",
}

// Program returns the name of the program that measures a routine.
func Program(r routine.Routine) string {
	if name, found := twoWords[r]; found {
		return name + "_perf"
	}
	return r.String() + "_perf"
}

// Claims reports whether a program's path names one of nccl-tests' kind, which gocomm may not know.
func Claims(path string) bool { return strings.HasSuffix(strings.TrimSuffix(path, "_mpi"), "_perf") }

// Routines returns those that nccl-tests has a program for.
func Routines() []routine.Routine { return append(routine.All(), routine.AllToAllV, routine.Hypercube) }

// RoutineOf returns what the program at a path measures.
func RoutineOf(path string) (r routine.Routine, known bool) {
	for _, r := range Routines() {
		if Program(r) == strings.TrimSuffix(filepath.Base(path), "_mpi") {
			return r, true
		}
	}
	return 0, false
}

// The exit codes of nccl-tests that are not also gocomm's.
const (
	cudaFailed    fault.Code = 2
	ncclFailed    fault.Code = 3
	unimplemented fault.Code = 5
	badUsage      fault.Code = 6
)

// ErrUnimplemented is in the error for something that nccl-tests does and gocomm does not.
var ErrUnimplemented = errors.New("gocomm does not implement it")

// Ops returns what -o all means.
func Ops() []dtype.Op {
	return []dtype.Op{dtype.Sum, dtype.Prod, dtype.Max, dtype.Min, dtype.Avg, dtype.MulSum}
}

// ParseOp knows the op that only nccl-tests has.
func ParseOp(name string) (dtype.Op, error) {
	if name == dtype.MulSum.String() {
		return dtype.MulSum, nil
	}
	return dtype.ParseOp(name)
}

// recoded already has the exit code of nccl-tests.
type recoded struct{ error }

func (r recoded) Unwrap() error { return r.error }

// Recode gives an error the exit code that nccl-tests has for it.
func Recode(err error) error {
	if err == nil || errors.As(err, new(recoded)) {
		return err
	}
	code := fault.CodeOf(err)
	switch {
	case errors.Is(err, ErrUnimplemented):
		code = unimplemented
	case code == fault.Usage:
		code = badUsage
	case code == fault.WrongData:
		code = fault.Missed
	case gpu.IsNCCLError(err):
		code = ncclFailed
	case gpu.IsCUDAError(err):
		code = cudaFailed
	}
	return recoded{code.Errorf("%w", err)}
}
