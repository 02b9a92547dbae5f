// Package hostmem allocates host memory outside Go's heap, and knows how much of it there is to have.
package hostmem

/*
#include <malloc.h>
#include <stdlib.h>

static void keep_freed_memory(void) {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

static void allocate_and_free(size_t bytes) {
  void *volatile block = malloc(bytes);
  free(block);
}

static void release_freed_memory(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}
*/
import "C"

import (
	"fmt"
	"syscall"
	"unsafe"

	"gocomm/internal/words"
)

const hugePage = 2 << 20

// Mapping is zeroed memory whose pages are allocated when they are first written.
type Mapping struct {
	Bytes []byte
	whole []byte
}

// Map reserves memory, on transparent huge pages if asked and the kernel has them.
func Map(bytes int64, hugePages bool) (*Mapping, error) {
	length := max(bytes, 1)
	if hugePages {
		length += 2 * hugePage // to start and end on a boundary
	}
	whole, err := syscall.Mmap(-1, 0, int(length), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("cannot map %s of host memory: %w", words.Bytes(bytes), err)
	}
	var start int64
	if hugePages {
		start = int64(-uintptr(unsafe.Pointer(&whole[0])) % hugePage)
		_ = syscall.Madvise(whole, syscall.MADV_HUGEPAGE) // a kernel without them gives small pages
	}
	return &Mapping{Bytes: whole[start : start+bytes], whole: whole}, nil
}

// Unmap releases the memory.
func (m *Mapping) Unmap() error { return syscall.Munmap(m.whole) }

// KeepFreedMemory stops malloc from returning memory to the kernel, for the whole process. MPI
// allocates scratch space in every large reduction, and would otherwise fault it in each time.
func KeepFreedMemory() { C.keep_freed_memory() }

// KeepSmallBlocks has glibc keep freed blocks of up to 16 MiB. It changes no setting: glibc learns
// that limit from the largest block freed so far.
func KeepSmallBlocks() { C.allocate_and_free(16 << 20) }

// ReleaseFreedMemory returns what malloc has kept so far.
func ReleaseFreedMemory() { C.release_freed_memory() }
