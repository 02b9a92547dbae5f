package main

// The suite reaches the CUDA driver as a user's program would, and not through gocomm's binding.

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

static void *driver;
static int open_driver(void) { return (driver = dlopen("libcuda.so.1", RTLD_NOW)) ? 0 : -1; }
#define CALL(name, parameters, ...) ((int (*) parameters)dlsym(driver, name))(__VA_ARGS__)

struct made {
  int failed;
  uintptr_t handle;
};

static struct made new_stream(void) {
  struct made s = {0};
  s.failed = CALL("cuStreamCreate", (uintptr_t *, unsigned), &s.handle, 1);
  return s;
}

static struct made device_alloc(size_t bytes) {
  struct made m = {0};
  m.failed = CALL("cuMemAlloc_v2", (uintptr_t *, size_t), &m.handle, bytes);
  return m;
}

static struct made pinned_alloc(size_t bytes) {
  struct made m = {0};
  m.failed = CALL("cuMemHostAlloc", (uintptr_t *, size_t, unsigned), &m.handle, bytes, 0);
  return m;
}

static int drop_context(void) { return CALL("cuCtxSetCurrent", (void *), NULL); }
static int device_free(uintptr_t p) { return CALL("cuMemFree_v2", (uintptr_t), p); }
static int pinned_free(uintptr_t p) { return CALL("cuMemFreeHost", (uintptr_t), p); }
static int destroy_stream(uintptr_t s) { return CALL("cuStreamDestroy_v2", (uintptr_t), s); }
static int synchronize(uintptr_t s) { return CALL("cuStreamSynchronize", (uintptr_t), s); }

static int fill(uintptr_t s, uintptr_t to, unsigned char value, size_t bytes) {
  return CALL("cuMemsetD8Async", (uintptr_t, unsigned char, size_t, uintptr_t), to, value, bytes, s);
}

static int copy(uintptr_t s, uintptr_t to, uintptr_t from, size_t bytes) {
  return CALL("cuMemcpyDtoDAsync_v2", (uintptr_t, uintptr_t, size_t, uintptr_t), to, from, bytes, s);
}

static void nap(void *unused) { usleep(50000); }
static int delay(uintptr_t s) { return CALL("cuLaunchHostFunc", (uintptr_t, void (*)(void *), void *), s, nap, NULL); }

static void fill_host(uintptr_t to, unsigned char value, size_t bytes) { __builtin_memset((void *)to, value, bytes); }
*/
import "C"

import (
	"fmt"
	"runtime"

	"gocomm/collectives"
)

type stream = collectives.Stream

// driver makes a sequence's CUDA calls, each from a thread on which OnDevice has made the context current.
type driver struct{ *sequence }

func (s *sequence) driver() driver {
	s.require(C.open_driver() == 0, "libcuda.so.1 cannot be opened")
	return driver{s}
}

func (d driver) call(name string, call func() C.int) {
	if d.err != nil {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.drop_context() // an earlier call may have left one on the thread
	d.must(d.comm.OnDevice(func() error {
		if code := call(); code != 0 {
			return fmt.Errorf("%s failed with CUDA error %d", name, code)
		}
		return nil
	}))
}

func (d driver) make(name string, call func() C.struct_made) (handle uintptr) {
	d.call(name, func() C.int {
		made := call()
		handle = uintptr(made.handle)
		return made.failed
	})
	return handle
}

func (d driver) newStream() stream {
	return stream(d.make("cuStreamCreate", func() C.struct_made { return C.new_stream() }))
}

func (d driver) alloc(bytes int) uintptr {
	return d.make("cuMemAlloc", func() C.struct_made { return C.device_alloc(C.size_t(bytes)) })
}

func (d driver) allocPinned(bytes int) uintptr {
	return d.make("cuMemHostAlloc", func() C.struct_made { return C.pinned_alloc(C.size_t(bytes)) })
}

func (d driver) release(p uintptr) {
	d.call("cuMemFree", func() C.int { return C.device_free(C.uintptr_t(p)) })
}

func (d driver) releasePinned(p uintptr) {
	d.call("cuMemFreeHost", func() C.int { return C.pinned_free(C.uintptr_t(p)) })
}

func (d driver) destroy(s stream) {
	d.call("cuStreamDestroy", func() C.int { return C.destroy_stream(C.uintptr_t(s)) })
}

func (d driver) synchronize(s stream) {
	d.call("cuStreamSynchronize", func() C.int { return C.synchronize(C.uintptr_t(s)) })
}

func (d driver) fill(s stream, to uintptr, value byte, bytes int) {
	d.call("cuMemsetD8Async", func() C.int { return C.fill(C.uintptr_t(s), C.uintptr_t(to), C.uchar(value), C.size_t(bytes)) })
}

func (d driver) copy(s stream, to, from uintptr, bytes int) {
	d.call("cuMemcpyDtoDAsync", func() C.int { return C.copy(C.uintptr_t(s), C.uintptr_t(to), C.uintptr_t(from), C.size_t(bytes)) })
}

// delay holds a stream back, so that work which fails to wait for it is sure to run too early.
func (d driver) delay(s stream) {
	d.call("cuLaunchHostFunc", func() C.int { return C.delay(C.uintptr_t(s)) })
}

func fillHost(to uintptr, value byte, bytes int) {
	C.fill_host(C.uintptr_t(to), C.uchar(value), C.size_t(bytes))
}
