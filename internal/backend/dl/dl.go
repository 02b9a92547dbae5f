// Package dl opens shared libraries at run time.
package dl

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

static const char *path_of(void *library) {
  struct link_map *map;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) ? "" : map->l_name;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"
)

// ErrNotFound means that there is no such library, as opposed to one that does not load.
var ErrNotFound = errors.New("not found")

// Library is an open library. It stays open until the process ends.
type Library struct {
	Handle unsafe.Pointer
	Path   string
}

// Open loads a library by path, or by name from the loader's search path. Its symbols become
// global, which the plug-ins of MPI and NCCL rely on.
func Open(name string) (Library, error) {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	runtime.LockOSThread() // dlerror belongs to the thread
	defer runtime.UnlockOSThread()
	if handle := C.dlopen(cname, C.RTLD_LAZY|C.RTLD_GLOBAL); handle != nil {
		return Library{handle, C.GoString(C.path_of(handle))}, nil
	}
	reason := C.GoString(C.dlerror())
	if missing(name, reason) {
		return Library{}, fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return Library{}, fmt.Errorf("cannot load %s: %s", name, strings.TrimPrefix(reason, name+": "))
}

func missing(name, reason string) bool {
	if filepath.Base(name) != name {
		_, err := os.Stat(name)
		return err != nil
	}
	// The loader names the file it could not open, which may be a dependency.
	return strings.HasPrefix(reason, name+": cannot open")
}

// OpenFirst loads the library that the environment variable override names or, without it, the
// first of the candidates that exists. One that exists but does not load is an error, since the
// next would be a library that the user did not mean.
func OpenFirst(override string, candidates []string) (Library, error) {
	if name := os.Getenv(override); name != "" {
		library, err := Open(name)
		if err != nil {
			return Library{}, fmt.Errorf("%s: %s", override, err.Error())
		}
		return library, nil
	}
	for _, name := range candidates {
		if library, err := Open(name); !errors.Is(err, ErrNotFound) {
			return library, err
		}
	}
	return Library{}, ErrNotFound
}
