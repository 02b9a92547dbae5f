// Package nccl is a thin binding to NCCL 2.7 or later, which it loads at run time. It finds the copy
// that pip or conda installed for PyTorch as well as the system's; the environment variable
// GOCOMM_NCCL_LIB names another.
//
// A communicator is created and used inside [cuda.Context.Do].
package nccl

// #cgo LDFLAGS: -ldl
// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"gocomm/internal/backend/dl"
)

// Library identifies the NCCL in use.
type Library struct {
	Version Version
	Path    string
}

// Load opens NCCL. It needs no GPU, and may be called any number of times.
func Load() (Library, error) { return load() }

var load = sync.OnceValues(func() (Library, error) {
	file, err := dl.OpenFirst("GOCOMM_NCCL_LIB", candidates())
	if errors.Is(err, dl.ErrNotFound) {
		return Library{}, errors.New("NCCL (libnccl.so.2) was not found: install it, activate a Python " +
			"environment that has PyTorch, or set GOCOMM_NCCL_LIB to its path")
	}
	if err != nil {
		return Library{}, err
	}
	if missing := C.gocomm_nccl_bind(file.Handle); missing != nil {
		return Library{}, fmt.Errorf("%s is not NCCL 2.7 or later: it has no %s", file.Path, C.GoString(missing))
	}
	var code C.int
	if err := check("ncclGetVersion", C.nccl_GetVersion(&code)); err != nil {
		return Library{}, err
	}
	return Library{Version: decodeVersion(int(code)), Path: file.Path}, nil
})

// Error is a code other than success from NCCL.
type Error int

// Error returns the code's text, with the last warning that NCCL logged in this process.
func (e Error) Error() string {
	text := C.GoString(C.gocomm_nccl_error_string(C.nccl_result(e)))
	if detail := strings.Fields(C.GoString(C.gocomm_nccl_last_error())); len(detail) > 0 {
		text += ": " + strings.Join(detail, " ")
	}
	return text
}

func check(call string, code C.nccl_result) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", call, Error(code))
}
