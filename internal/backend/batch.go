package backend

import "time"

// Batch is a call repeated between two readings of a clock.
type Batch struct {
	Call  Call
	Calls int64
	Style

	// On a GPU, call i has its buffers moved on by a stride times (i mod Slots).
	Slots                  int64
	SendStride, RecvStride int64
	// CallsPerBeat is how often a GPU's stream tells the watchdog that it is moving, at about 10 µs a time.
	// 0 is never.
	CallsPerBeat int64
	// Pause is how long a batch on host memory leaves its core to other threads, before the ranks line up.
	// It has no effect on a batch that has barriers or times its iterations.
	Pause time.Duration
	// Detail, if set, receives more than the batch's time.
	Detail *Detail
}

// Detail is what one rank saw inside a batch.
type Detail struct {
	// Enqueue is the host's time up to the final wait. On host memory it is the whole time.
	Enqueue time.Duration
	// Iterations, unless it is empty, has one element for each CallsPerGroup calls, and receives their
	// time. Such a batch has no graph.
	Iterations []time.Duration
}

// Style is how a batch's calls are made and timed. The zero Style makes them back to back.
type Style struct {
	// HostClock times a GPU's batch with the host's clock instead of events. Groups and barriers need it.
	HostClock bool
	Wait      Wait
	// CallsPerGroup, if above 1, puts so many calls in each NCCL group.
	CallsPerGroup int64
	// GraphLaunches, if above 0, captures the calls in a CUDA graph and launches that so many times.
	GraphLaunches int64
	// SkipGraphWarmup leaves out the untimed launch that a new graph otherwise gets.
	SkipGraphWarmup bool
}

// Wait says when a batch waits for its calls to finish.
type Wait int

// The waits. With a barrier, each rank then waits for the others too.
const (
	WaitAtEnd Wait = iota
	WaitEachCall
	BarrierEachCall
	// BarrierEachGroup leaves the barriers out of the time.
	BarrierEachGroup
)

// HasBarrier reports whether the ranks wait for each other inside the batch.
func (w Wait) HasBarrier() bool { return w == BarrierEachCall || w == BarrierEachGroup }
