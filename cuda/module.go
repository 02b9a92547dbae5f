package cuda

// #include <stdlib.h>
// #include "binding.h"
import "C"

import (
	"errors"
	"unsafe"
)

// Kernel is one function of a module that the driver has compiled.
type Kernel struct {
	module   C.cuda_module
	function C.cuda_function
}

// LoadKernel compiles PTX and finds a function in it. It may wait for all the work on the device.
func (*Context) LoadKernel(ptx, name string) (*Kernel, error) {
	text, symbol := C.CString(ptx), C.CString(name)
	defer C.free(unsafe.Pointer(text))
	defer C.free(unsafe.Pointer(symbol))
	k := new(Kernel)
	if err := check("cuModuleLoadData", C.cuda_ModuleLoadData(&k.module, unsafe.Pointer(text))); err != nil {
		return nil, err
	}
	if err := check("cuModuleGetFunction", C.cuda_ModuleGetFunction(&k.function, k.module, symbol)); err != nil {
		return nil, errors.Join(err, k.Unload())
	}
	return k, nil
}

// Handle returns the CUfunction, for C code.
func (k *Kernel) Handle() unsafe.Pointer { return unsafe.Pointer(k.function) }

// Unload releases the kernel's module.
func (k *Kernel) Unload() error { return check("cuModuleUnload", C.cuda_ModuleUnload(k.module)) }
