package cuda

// #include "binding.h"
import "C"

import (
	"errors"
	"unsafe"
)

// Stream is a queue of work that the device runs in order, some time after it is enqueued.
type Stream struct{ handle C.cuda_stream }

// NewStream creates a stream that does not synchronise with the default stream.
func (*Context) NewStream() (*Stream, error) {
	s := new(Stream)
	if err := check("cuStreamCreate", C.cuda_StreamCreate(&s.handle, C.CUDA_STREAM_NON_BLOCKING)); err != nil {
		return nil, err
	}
	return s, nil
}

// DefaultStream returns the stream that CUDA calls NULL. It cannot be captured.
func (*Context) DefaultStream() *Stream { return new(Stream) }

// Handle returns the CUstream, for C code.
func (s *Stream) Handle() unsafe.Pointer { return unsafe.Pointer(s.handle) }

// Done reports, without waiting, whether all the work on the stream has finished.
func (s *Stream) Done() (bool, error) {
	code := C.cuda_StreamQuery(s.handle)
	if code == C.CUDA_NOT_READY {
		return false, nil
	}
	return code == 0, check("cuStreamQuery", code)
}

// Destroy releases the stream, unless it is the default one.
func (s *Stream) Destroy() error {
	if s.handle == nil {
		return nil
	}
	return check("cuStreamDestroy", C.cuda_StreamDestroy(s.handle))
}

// Event is a point in a stream, with the time at which the device reached it.
type Event struct{ handle C.cuda_event }

// NewEvent creates an event.
func (*Context) NewEvent() (*Event, error) {
	e := new(Event)
	if err := check("cuEventCreate", C.cuda_EventCreate(&e.handle, 0)); err != nil {
		return nil, err
	}
	return e, nil
}

// Handle returns the CUevent, for C code.
func (e *Event) Handle() unsafe.Pointer { return unsafe.Pointer(e.handle) }

// MillisecondsSince returns the time between two events that the device has passed, to about 0.5 µs.
func (e *Event) MillisecondsSince(earlier *Event) (float64, error) {
	var ms C.float
	err := check("cuEventElapsedTime", C.cuda_EventElapsedTime(&ms, earlier.handle, e.handle))
	return float64(ms), err
}

// Destroy releases the event.
func (e *Event) Destroy() error { return check("cuEventDestroy", C.cuda_EventDestroy(e.handle)) }

// Graph is captured work, ready to be launched any number of times.
type Graph struct{ handle C.cuda_graph_exec }

// Capture records, without running it, what enqueue puts on the stream.
func (s *Stream) Capture(enqueue func() error) (*Graph, error) {
	// In the global mode, NCCL's own threads could not allocate while they connect.
	if err := check("cuStreamBeginCapture", C.cuda_StreamBeginCapture(s.handle, C.CUDA_CAPTURE_THREAD_LOCAL)); err != nil {
		return nil, err
	}
	var captured C.cuda_graph
	err := enqueue()
	endErr := check("cuStreamEndCapture", C.cuda_StreamEndCapture(s.handle, &captured))
	if endErr != nil {
		return nil, errors.Join(err, endErr)
	}
	g := new(Graph)
	if err == nil {
		err = check("cuGraphInstantiate", C.cuda_GraphInstantiateWithFlags(&g.handle, captured, 0))
	}
	err = errors.Join(err, check("cuGraphDestroy", C.cuda_GraphDestroy(captured)))
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Handle returns the CUgraphExec, for C code.
func (g *Graph) Handle() unsafe.Pointer { return unsafe.Pointer(g.handle) }

// Destroy releases the graph.
func (g *Graph) Destroy() error {
	return check("cuGraphExecDestroy", C.cuda_GraphExecDestroy(g.handle))
}
