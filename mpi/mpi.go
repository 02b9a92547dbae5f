// Package mpi is a thin binding to the MPI library that belongs to the launcher. The library is
// loaded at run time, so one binary runs under Open MPI, MPICH and Intel MPI, and builds without
// any of them. The environment variable GOCOMM_MPI_LIB names another library.
//
// The binding covers what ranks need to organise themselves. Collectives on typed data are in
// package collectives.
package mpi

// #cgo LDFLAGS: -ldl
// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
)

// ThreadLevel says which threads may call MPI.
type ThreadLevel int

const (
	// ThreadSingle is the fastest level. Every call must come from the goroutine that called Init,
	// which must be locked to its thread.
	ThreadSingle ThreadLevel = C.MPI_LEVEL_SINGLE
	// ThreadMultiple lets any goroutine call, but Finalize still belongs to the thread of Init.
	ThreadMultiple ThreadLevel = C.MPI_LEVEL_MULTIPLE
)

var started, running atomic.Bool

// Init loads and starts MPI, and returns the communicator of all ranks. It works once per process.
func Init(level ThreadLevel) (*Comm, Library, error) {
	if started.Swap(true) {
		return nil, Library{}, errors.New("MPI can be started only once in a process")
	}
	C.gocomm_mpi_save_signals()
	defer C.gocomm_mpi_restore_signals()
	library, err := load()
	if err != nil {
		return nil, Library{}, err
	}
	var provided C.int
	if code := C.mpi_Init_thread(nil, nil, C.int(level), &provided); code != 0 {
		// MPI cannot be asked for the text of an error before it has started.
		return nil, library, fmt.Errorf("MPI_Init_thread failed with code %d in %s", code, library.Path)
	}
	running.Store(true)
	if ThreadLevel(provided) < level {
		return nil, library, fmt.Errorf("%s does not support MPI_THREAD_MULTIPLE", library.Path)
	}
	for _, handle := range []C.mpi_comm{C.gocomm_mpi.COMM_WORLD, C.gocomm_mpi.COMM_SELF} {
		if err := check("MPI_Comm_set_errhandler", C.mpi_Comm_set_errhandler(handle, C.gocomm_mpi.ERRORS_RETURN)); err != nil {
			return nil, library, err
		}
	}
	world, err := newComm(C.gocomm_mpi.COMM_WORLD)
	return world, library, err
}

// Finalize ends MPI. Every rank must call it.
func Finalize() error {
	if !running.Swap(false) {
		return errors.New("MPI is not running")
	}
	if code := C.mpi_Finalize(); code != 0 {
		return fmt.Errorf("MPI_Finalize failed with code %d", code)
	}
	// Recent MPICH disconnects from the launcher only at exit. Without that, the first rank to end counts
	// as having crashed, and the launcher kills the rest.
	if C.gocomm_mpi.open_mpi == 0 {
		file.RunExitHandlers()
	}
	return nil
}

// Error is a code other than success from an MPI call.
type Error int

func (e Error) Error() string {
	if e == C.MPI_COUNT_REFUSED {
		return "this MPI library takes at most 2147483647 elements in one call"
	}
	var text [C.MPI_ERROR_BYTES]C.char
	var length C.int
	if C.gocomm_mpi.Error_string == nil || C.mpi_Error_string(C.int(e), &text[0], &length) != 0 {
		return fmt.Sprintf("MPI error %d", int(e))
	}
	// MPICH's text is a stack of several lines.
	return strings.Join(strings.Fields(C.GoString(&text[0])), " ")
}

func check(call string, code C.int) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", call, Error(code))
}
