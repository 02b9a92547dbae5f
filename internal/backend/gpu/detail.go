package gpu

// #include "loop.h"
import "C"

import (
	"errors"
	"runtime"
	"time"

	"gocomm/cuda"
	"gocomm/internal/backend"
)

// runInDetail is runTogether for a batch that has a Detail.
func (c *comm) runInDetail(prepared C.struct_gpu_batch, detail *backend.Detail) (elapsed time.Duration, err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	prepared.enqueued = new(C.int64_t)
	pinner.Pin(prepared.enqueued)

	count, stride := len(detail.Iterations)+min(len(detail.Iterations), 1), 1
	if prepared.wait == C.BARRIER_EACH_GROUP {
		count, stride = 2*len(detail.Iterations), 2
	}
	var events []*cuda.Event
	defer func() {
		for _, event := range events {
			err = errors.Join(err, event.Destroy())
		}
	}()
	handles := make([]C.cuda_event, count)
	for i := range handles {
		event, err := c.context.NewEvent()
		if err != nil {
			return 0, err
		}
		events, handles[i] = append(events, event), C.cuda_event(event.Handle())
	}
	if count > 0 {
		prepared.events, prepared.calls_per_group = &handles[0], max(prepared.calls_per_group, 1)
		pinner.Pin(prepared.events)
	}

	elapsed, err = c.runTogether(&prepared)
	if err != nil {
		return 0, err
	}
	detail.Enqueue = time.Duration(*prepared.enqueued)
	for i := range detail.Iterations {
		ms, err := events[i*stride+1].MillisecondsSince(events[i*stride])
		if err != nil {
			return 0, err
		}
		detail.Iterations[i] = time.Duration(ms * float64(time.Millisecond))
	}
	return elapsed, nil
}
