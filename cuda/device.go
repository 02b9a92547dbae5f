package cuda

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

// Device is a GPU, or a MIG instance of one.
type Device struct {
	// Ordinal is the device's number among those that this process can see.
	Ordinal  int
	Name     string
	UUID     string
	PCIBusID string
	// Capability is the compute capability: 90 for sm90.
	Capability int
}

// DeviceCount returns the number of devices that this process can see.
func DeviceCount() (int, error) {
	if err := load(); err != nil {
		return 0, err
	}
	var count C.int
	err := check("cuDeviceGetCount", C.cuda_DeviceGetCount(&count))
	return int(count), err
}

func deviceHandle(ordinal int) (handle C.int, err error) {
	if err := load(); err != nil {
		return 0, err
	}
	err = check("cuDeviceGet", C.cuda_DeviceGet(&handle, C.int(ordinal)))
	return handle, err
}

// GetDevice describes one device.
func GetDevice(ordinal int) (Device, error) {
	handle, err := deviceHandle(ordinal)
	if err != nil {
		return Device{}, err
	}
	var major, minor C.int
	var name, bus [256]C.char
	var uuid C.struct_CUuuid_st
	err = errors.Join(
		check("cuDeviceGetName", C.cuda_DeviceGetName(&name[0], C.int(len(name)), handle)),
		check("cuDeviceGetPCIBusId", C.cuda_DeviceGetPCIBusId(&bus[0], C.int(len(bus)), handle)),
		check("cuDeviceGetUuid", C.cuda_DeviceGetUuid(&uuid, handle)),
		check("cuDeviceGetAttribute", C.cuda_DeviceGetAttribute(&major, C.CUDA_CAPABILITY_MAJOR, handle)),
		check("cuDeviceGetAttribute", C.cuda_DeviceGetAttribute(&minor, C.CUDA_CAPABILITY_MINOR, handle)),
	)
	if err != nil {
		return Device{}, err
	}
	id := C.GoBytes(unsafe.Pointer(&uuid), C.sizeof_struct_CUuuid_st)
	return Device{
		Ordinal:    ordinal,
		Name:       C.GoString(&name[0]),
		UUID:       fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		PCIBusID:   C.GoString(&bus[0]),
		Capability: int(major*10 + minor),
	}, nil
}

// Context is a device's primary context: the one that NCCL and the CUDA runtime use too.
type Context struct {
	handle C.cuda_context
	device C.int
}

// Retain returns the device's primary context, creating it if need be.
func (d Device) Retain() (*Context, error) {
	device, err := deviceHandle(d.Ordinal)
	if err != nil {
		return nil, err
	}
	c := &Context{device: device}
	if err := check("cuDevicePrimaryCtxRetain", C.cuda_DevicePrimaryCtxRetain(&c.handle, device)); err != nil {
		return nil, err
	}
	return c, nil
}

// Release undoes one Retain.
func (c *Context) Release() error {
	return check("cuDevicePrimaryCtxRelease", C.cuda_DevicePrimaryCtxRelease(c.device))
}

// Do runs work on one OS thread, with c current. Any goroutine may call it.
func (c *Context) Do(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := check("cuCtxSetCurrent", C.cuda_CtxSetCurrent(c.handle)); err != nil {
		return err
	}
	return work()
}
