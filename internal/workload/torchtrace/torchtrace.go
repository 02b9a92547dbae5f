// Package torchtrace reads the communication in PyTorch's profiler traces, and matches each call
// across the ranks that made it.
package torchtrace

import (
	"errors"
	"fmt"
	"io"
	"time"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
)

// ErrCutShort is the error for a trace that holds nothing.
var ErrCutShort = errors.New("the trace is cut short or damaged before its first event")

// Trace is what one rank recorded.
type Trace struct {
	// Rank is c10d.Unknown and WorldSize is 0 if the file does not give them.
	Rank, WorldSize int
	Host            string
	// Groups are those that the rank is in, in the order of their creation.
	Groups []*c10d.Group
	// Calls are in the order in which the rank enqueued them.
	Calls []Call
	// Profiled has a span for each file. Unless StartKnown, each starts with the first kernel or call.
	Profiled   Spans
	StartKnown bool
	// Steps are the numbers of the ProfilerStep annotations.
	Steps []int
	// Exposed is the time in which the rank communicated and did not compute.
	Exposed Spans
	// LacksCalls is set if the file is cut short, or has NCCL calls but not their kernels.
	LacksCalls bool
	Warnings   []string
}

// Call is one rank's part in a collective, or a send or a receive.
type Call struct {
	*Args
	// Start and Duration are the NCCL kernel's, or the gloo operation's. They include the wait for other ranks.
	Start, Duration time.Duration
	enqueued        time.Duration
	// seq numbers the calls of a group. It is 0 before PyTorch 2.13.
	seq int64
	// stream is the GPU stream, or gloo's worker thread.
	stream int32
	step   int32
}

// Span returns when the call ran.
func (c *Call) Span() Span { return Span{c.Start, c.Start + c.Duration} }

// Args are what a call was given. Equal calls share them, so they must not be changed.
type Args struct {
	// Routine is empty for a kernel that the trace does not tie to a call.
	Routine string
	Type    c10d.Type
	// In and Out are the bytes of the buffers, and Bytes is the size as nccl-tests gives it. Each may be c10d.Unknown.
	In, Out, Bytes int64
	// InSplits and OutSplits are the bytes that an all-to-all sends to and receives from each member of
	// its group. They are nil if it is even, or if the trace does not hold them whole.
	InSplits, OutSplits []int64
	// Uneven marks an all-to-all whose shares differ, even where its splits are not known.
	Uneven bool
	// Group is nil and GroupSize is 0 where they are not known.
	Group     *c10d.Group
	GroupSize int
	// Peer is the global rank at the other end of a send or a receive, or c10d.Unknown.
	Peer int
	// OnHost marks a call of gloo's.
	OnHost bool
}

// Append adds a later trace of the same rank.
func (t *Trace) Append(later *Trace) {
	t.Calls = append(t.Calls, later.Calls...)
	t.Profiled = append(t.Profiled, later.Profiled...)
	t.StartKnown = t.StartKnown && later.StartKnown
	t.LacksCalls = t.LacksCalls || later.LacksCalls
	t.Steps = append(t.Steps, later.Steps...)
	t.Exposed = append(t.Exposed, later.Exposed...)
}

// Read reads a trace from its JSON. One that is cut short gives what it holds, with a warning. An error
// leaves naming the file to the caller.
func Read(text io.Reader) (*Trace, error) {
	s, c := stream{source: text}, newCollector()
	err := s.walk(c)
	incomplete := errors.Is(err, errShort) || errors.Is(err, errSyntax)
	switch {
	case err != nil && !incomplete:
		return nil, err
	case incomplete && !c.hasEvents:
		return nil, ErrCutShort
	case !c.hasEvents:
		return nil, errors.New(`this is not a profiler trace: it has no "traceEvents" array`)
	}
	t := c.finish()
	t.LacksCalls = incomplete || c.enqueuedOnly
	if incomplete {
		t.Warnings = append(t.Warnings, "the trace is cut short, so its later calls and kernels are missing")
	}
	if skipped := s.damaged + c.untimed; skipped > 0 {
		t.Warnings = append(t.Warnings, fmt.Sprintf("skipped %s that could not be read", words.Count(skipped, "event")))
	}
	if c.enqueuedOnly {
		t.Warnings = append(t.Warnings, "the trace has NCCL calls but none of their kernels; profile with ProfilerActivity.CUDA to time them")
	}
	return t, nil
}
