package collectives

import (
	"errors"
	"runtime"

	"gocomm/internal/backend"
)

// Stream is a CUstream, or a cudaStream_t, of the primary context of [Comm.Device]. 0 is CUDA's default stream.
type Stream uintptr

// Device returns the CUDA ordinal of this rank's GPU, or -1 on host memory.
func (c *Comm) Device() int {
	if c.gpu == nil {
		return -1
	}
	return c.device
}

// OnDevice runs work on one OS thread, with the primary context of [Comm.Device] current. That is the context
// of all buffers and streams here, and the one that the CUDA runtime uses. A context belongs to a thread, and
// goroutines move between threads, so a program makes its own CUDA calls inside work. It may call c there too.
//
// On host memory, OnDevice only runs work.
func (c *Comm) OnDevice(work func() error) error {
	if c.session.ended.Load() {
		return errEnded
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if c.gpu != nil {
		if err := c.gpu.MakeCurrent(); err != nil {
			return err
		}
	}
	return work()
}

// Stream returns the stream on which c's calls run. Kernels launched there run in order with those calls. It does
// not synchronise with the default stream, it must not be captured, and it lasts until c is closed.
//
// On host memory there is no stream, and Stream returns an error.
func (c *Comm) Stream() (stream Stream, err error) {
	err = c.useGPU(func() error {
		stream = Stream(c.gpu.Stream())
		return nil
	})
	return stream, err
}

// After has c's later calls wait, on the GPU, for the work that is now on the program's stream. It returns at once.
// Call it between a kernel and the collective that sends the kernel's output.
func (c *Comm) After(stream Stream) error {
	return c.useGPU(func() error { return c.gpu.After(uintptr(stream)) })
}

// Before has later work on the program's stream wait, on the GPU, for the calls that c has started. It returns
// at once. Call it between a collective and the kernel that reads the collective's result.
//
// A call that fails lets the stream go on. So check its [Request], or [Comm.Synchronize], before trusting
// the kernel's output.
func (c *Comm) Before(stream Stream) error {
	return c.useGPU(func() error { return c.gpu.Before(uintptr(stream)) })
}

// Synchronize waits for the calls that c has started. On a GPU it also waits for the program's own work on
// c's stream, and for what [Comm.After] has named. It is not collective.
func (c *Comm) Synchronize() error { return c.Group() }

var errNoGPU = errors.New("this communicator is on host memory, and has no GPU or stream")

func (c *Comm) useGPU(work func() error) error {
	if c.gpu == nil {
		return errNoGPU
	}
	return c.use(work)
}

// findGPU notes the backend's GPU, if it has one.
func (c *Comm) findGPU() {
	if gpu, onGPU := c.backend.(backend.OnGPU); onGPU {
		c.gpu, c.device = gpu, c.backend.Info().Device.Ordinal
	}
}
