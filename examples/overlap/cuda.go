package main

// A program with kernels of its own would include the CUDA runtime's header here, and link what nvcc has built.

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

#define CALL(name, parameters, ...) ((int (*) parameters)dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(__VA_ARGS__)

static int new_stream(uintptr_t *s) { return CALL("cuStreamCreate", (uintptr_t *, unsigned), s, 1); }
static int destroy_stream(uintptr_t s) { return CALL("cuStreamDestroy_v2", (uintptr_t), s); }
static int synchronize(uintptr_t s) { return CALL("cuStreamSynchronize", (uintptr_t), s); }
static int device_alloc(uintptr_t *p, size_t bytes) { return CALL("cuMemAlloc_v2", (uintptr_t *, size_t), p, bytes); }
static int device_free(uintptr_t p) { return CALL("cuMemFree_v2", (uintptr_t), p); }

static int backward(uintptr_t s, uintptr_t to, unsigned char value, size_t bytes) {
  return CALL("cuMemsetD8Async", (uintptr_t, unsigned char, size_t, uintptr_t), to, value, bytes, s);
}

static int update(uintptr_t s, uintptr_t to, uintptr_t from, size_t bytes) {
  return CALL("cuMemcpyDtoDAsync_v2", (uintptr_t, uintptr_t, size_t, uintptr_t), to, from, bytes, s);
}
*/
import "C"

import (
	"fmt"

	"gocomm/collectives"
)

func cudaError(code C.int) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("CUDA error %d", code)
}

func newStream() (collectives.Stream, error) {
	var stream C.uintptr_t
	err := cudaError(C.new_stream(&stream))
	return collectives.Stream(stream), err
}

func deviceAlloc(bytes int) (uintptr, error) {
	var pointer C.uintptr_t
	err := cudaError(C.device_alloc(&pointer, C.size_t(bytes)))
	return uintptr(pointer), err
}

func destroyStream(s collectives.Stream) error { return cudaError(C.destroy_stream(C.uintptr_t(s))) }
func synchronize(s collectives.Stream) error   { return cudaError(C.synchronize(C.uintptr_t(s))) }
func deviceFree(pointer uintptr) error         { return cudaError(C.device_free(C.uintptr_t(pointer))) }

func backward(s collectives.Stream, gradients uintptr, value byte, bytes int) error {
	return cudaError(C.backward(C.uintptr_t(s), C.uintptr_t(gradients), C.uchar(value), C.size_t(bytes)))
}

func update(s collectives.Stream, weights, gradients uintptr, bytes int) error {
	return cudaError(C.update(C.uintptr_t(s), C.uintptr_t(weights), C.uintptr_t(gradients), C.size_t(bytes)))
}
