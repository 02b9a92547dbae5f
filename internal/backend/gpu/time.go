package gpu

// #cgo noescape gocomm_gpu_enqueue
// #cgo nocallback gocomm_gpu_enqueue
// #include "loop.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime/cgo"
	"time"
	"unsafe"

	"gocomm/cuda"
	"gocomm/internal/backend"
	"gocomm/internal/backend/chunks"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/nccl"
)

// timer is what a communicator needs to time batches.
type timer struct {
	start, stop *cuda.Event
	markSource  cuda.Address
	mark        []byte

	graph    *cuda.Graph
	captured backend.Batch
}

func (t *timer) open(context *cuda.Context, stream *cuda.Stream) error {
	const markBytes = C.sizeof_uint32_t
	var errs [4]error
	t.start, errs[0] = context.NewEvent()
	t.stop, errs[1] = context.NewEvent()
	t.markSource, errs[2] = context.Alloc(markBytes)
	t.mark, errs[3] = context.AllocHost(markBytes)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if err := stream.Fill(t.markSource, 1, markBytes); err != nil {
		return err
	}
	return await(stream, func() error { return nil }) // so that a communicator can be closed before its first call
}

func (t *timer) close(context *cuda.Context) error {
	return errors.Join(t.dropGraph(), t.start.Destroy(), t.stop.Destroy(), context.Free(t.markSource), context.FreeHost(t.mark))
}

func (t *timer) dropGraph() error {
	graph := t.graph
	if graph == nil {
		return nil
	}
	t.graph = nil
	return graph.Destroy()
}

func (c *comm) Time(batch backend.Batch) (elapsed time.Duration, err error) {
	if err := c.drain(); err != nil {
		return 0, err
	}
	if err := c.canMake(batch.Call); err != nil {
		return 0, err
	}
	if err := c.canGroup(batch); err != nil {
		return 0, err
	}
	err = c.context.Do(func() error {
		prepared, err := c.prepare(batch)
		if err != nil {
			return err
		}
		c.barrier.wait = c.lineUp
		if batch.GraphLaunches > 0 || batch.CallsPerGroup > 1 && batch.Wait == backend.BarrierEachCall {
			c.barrier.wait = c.ranks.Barrier // an NCCL call would become part of the graph or the group
		}
		handle := cgo.NewHandle(&c.barrier)
		defer handle.Delete()
		prepared.barrier = C.uintptr_t(handle)
		if batch.GraphLaunches > 0 {
			if err := c.useGraph(batch, &prepared); err != nil {
				return err
			}
		}
		if batch.Detail != nil {
			elapsed, err = c.runInDetail(prepared, batch.Detail)
		} else {
			elapsed, err = c.runTogether(&prepared)
		}
		if err != nil || batch.HostClock {
			return err
		}
		ms, err := c.timer.stop.MillisecondsSince(c.timer.start)
		elapsed = time.Duration(ms * float64(time.Millisecond))
		return err
	})
	return elapsed, err
}

// canGroup refuses what NCCL 2.7 would time wrongly: it keeps only a group's last transfer to each peer.
func (c *comm) canGroup(batch backend.Batch) error {
	v, flow := c.library.Version, batch.Call.Routine.Flow()
	if batch.CallsPerGroup < 2 || flow == routine.Ring || flow == routine.Chain || v.Major > 2 || v.Minor >= 8 {
		return nil
	}
	return fault.Usage.Errorf("several calls of %s in one group need NCCL 2.8, found %d.%d", batch.Call.Routine, v.Major, v.Minor)
}

// enqueuers holds the NCCL call of each routine that routines.c has.
var enqueuers = func() map[routine.Routine]C.gpu_enqueuer {
	enqueuers := map[routine.Routine]C.gpu_enqueuer{}
	for _, entry := range unsafe.Slice(C.gocomm_gpu_routines, C.gocomm_gpu_routine_count) {
		if r, found := routine.Named(C.GoString(entry.name)); found {
			enqueuers[r] = entry.enqueue
		}
	}
	return enqueuers
}()

var waits = [...]C.enum_gpu_wait{
	backend.WaitAtEnd: C.WAIT_AT_END, backend.WaitEachCall: C.WAIT_EACH_CALL,
	backend.BarrierEachCall: C.BARRIER_EACH_CALL, backend.BarrierEachGroup: C.BARRIER_EACH_GROUP,
}

func (c *comm) prepare(batch backend.Batch) (C.struct_gpu_batch, error) {
	call := batch.Call
	plan, err := c.plan(call)
	prepared := C.struct_gpu_batch{
		call: C.struct_nccl_call{
			enqueue: enqueuers[call.Routine],
			send:    C.uintptr_t(call.Send), recv: C.uintptr_t(call.Recv), count: C.size_t(call.Count),
			_type: C.nccl_type(call.Type), op: C.nccl_op(c.op(call)), root: C.int(call.Root),
			rank: C.int(c.Rank()), ranks: C.int(c.Size()), to: C.int(call.To), from: C.int(call.From),
			comm: C.nccl_comm(c.gpus.Handle()), stream: C.nccl_stream(c.stream.Handle()),
		},
		plan: plan, tensor_op: chunks.OpOf(call.Routine), calls: C.int64_t(batch.Calls), slots: C.int64_t(batch.Slots),
		send_stride: C.size_t(batch.SendStride), recv_stride: C.size_t(batch.RecvStride),
		calls_per_mark: C.int64_t(cmp.Or(batch.CallsPerBeat, math.MaxInt64)),
		mark_source:    C.cuda_address(c.timer.markSource), mark: (*C.uint32_t)(unsafe.Pointer(unsafe.SliceData(c.timer.mark))),
		wait: waits[batch.Wait], copy_kernel: c.kernel.handle(),
	}
	if call.Routine == routine.AllToAllV {
		prepared.call.shares = c.shares.set(call, c.Size())
	}
	if c.op(call) == dtype.MulSum {
		var factor [8]byte
		call.Type.Put(factor[:], dtype.MulSumFactor(c.Rank()))
		prepared.call.factor = C.uint64_t(call.Type.Bits(factor[:]))
		prepared.call.reduce, prepared.call.enqueue = prepared.call.enqueue, C.gpu_enqueuer(C.gocomm_gpu_mulsum)
	}
	if batch.CallsPerGroup > 1 || batch.Wait.HasBarrier() {
		prepared.calls_per_group = C.int64_t(max(batch.CallsPerGroup, 1))
	}
	if !batch.HostClock {
		prepared.start, prepared.stop = C.cuda_event(c.timer.start.Handle()), C.cuda_event(c.timer.stop.Handle())
	}
	return prepared, err
}

// enqueue puts one call on the stream.
func (c *comm) enqueue(call backend.Call) error {
	prepared, err := c.prepare(backend.Batch{Call: call, Calls: 1})
	if err != nil {
		return err
	}
	return c.check(C.gocomm_gpu_enqueue(&prepared, c.pulse()))
}

// useGraph captures the batch's calls, unless the last graph holds the same ones.
func (c *comm) useGraph(batch backend.Batch, prepared *C.struct_gpu_batch) (err error) {
	batch.CallsPerBeat = 0
	fresh := c.timer.graph == nil || c.timer.captured != batch
	if fresh {
		if err := c.library.Version.SupportsGraphs(); err != nil {
			return err
		}
		if err := c.timer.dropGraph(); err != nil {
			return err
		}
		c.timer.captured = batch
		c.timer.graph, err = c.stream.Capture(func() error {
			if prepared.calls_per_group > 0 {
				return c.check(C.gocomm_gpu_grouped(prepared, c.pulse(), nil))
			}
			return c.check(C.gocomm_gpu_enqueue(prepared, c.pulse()))
		})
		if err != nil {
			return err
		}
	}
	prepared.graph, prepared.launches = C.cuda_graph_exec(c.timer.graph.Handle()), C.int64_t(batch.GraphLaunches)
	if fresh && !batch.SkipGraphWarmup {
		upload := *prepared // the first launch also copies the graph to the device
		upload.launches = 1
		_, err = c.run(&upload)
	}
	return err
}

func (c *comm) runTogether(prepared *C.struct_gpu_batch) (time.Duration, error) {
	if err := c.lineUp(); err != nil {
		return 0, err
	}
	return c.run(prepared)
}

func (c *comm) run(prepared *C.struct_gpu_batch) (time.Duration, error) {
	var nanoseconds C.int64_t
	var status C.struct_gpu_status
	if prepared.calls_per_group > 0 && prepared.graph == nil {
		status = C.gocomm_gpu_grouped(prepared, c.pulse(), &nanoseconds)
	} else {
		status = C.gocomm_gpu_batch(prepared, c.pulse(), &nanoseconds)
	}
	return time.Duration(nanoseconds), c.check(status)
}

func (c *comm) pulse() *C.uint32_t { return (*C.uint32_t)(unsafe.Pointer(c.job.Watchdog.Pulse())) }

// check also aborts the communicator after an asynchronous error.
func (c *comm) check(status C.struct_gpu_status) error {
	switch {
	case status.barrier != 0:
		return c.barrier.err
	case status.nccl_async != 0:
		return c.abort(statusError(status))
	default:
		return statusError(status)
	}
}

func statusError(status C.struct_gpu_status) error {
	switch {
	case status.cuda != 0:
		return fmt.Errorf("CUDA: %w", cuda.Error(status.cuda))
	case status.nccl != 0:
		return fmt.Errorf("NCCL: %w", nccl.Error(status.nccl))
	case status.nccl_async != 0:
		return fmt.Errorf("asynchronous NCCL error: %w", nccl.Error(status.nccl_async))
	case status.cancelled != 0:
		return errCancelled
	default:
		return nil
	}
}
