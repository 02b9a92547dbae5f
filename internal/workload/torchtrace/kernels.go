package torchtrace

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"gocomm/internal/workload/c10d"
)

// kernelCalls ties each NCCL kernel to the call that launched it.
func (c *collector) kernelCalls(threads []*thread, r *resolver) []Call {
	slices.SortStableFunc(c.kernels, func(a, b kernel) int { return byStart(a.hostEvent, b.hostEvent) })
	origins := c.origins(threads)
	calls := make([]Call, 0, len(c.kernels))
	previous := map[*thread]time.Duration{}
	var lastHost *hostEvent
	for i, k := range c.kernels {
		from, at := sources{record: k.description, group: onlyGroup(r.groups)}, origins[i]
		call := Call{Start: k.Start, Duration: k.Length(), enqueued: k.Start, seq: k.seq, stream: k.stream}
		var host *hostEvent
		if at.thread != nil {
			record, annotation := enclosing(at.thread.records, at.at), enclosing(at.thread.annotations, at.at)
			host = cmp.Or(annotation, record)
			from.annotation, from.operator = describedBy(annotation), describedBy(enclosing(at.thread.operators, at.at))
			if record != nil {
				from.record, call.seq = record.description, record.seq
			}
			call.enqueued = at.at
		}
		call.Args = r.argsOf(from)
		if call.Routine == c10d.Coalesced && at.thread != nil {
			call.Args = at.thread.batch(r, call.Args, Span{previous[at.thread], at.at})
		}
		previous[at.thread] = at.at
		// NCCL may run one call as several kernels.
		if host != nil && host == lastHost {
			calls[len(calls)-1].Duration += call.Duration
			continue
		}
		calls, lastHost = append(calls, call), host
	}
	return calls
}

// origins returns where each kernel was launched. The thread is nil if that was before the trace began.
func (c *collector) origins(threads []*thread) []launch {
	slices.SortFunc(c.launches, func(a, b launch) int { return cmp.Compare(a.correlation, b.correlation) })
	origins := make([]launch, len(c.kernels))
	var byExternalID map[int64]launch
	for i, k := range c.kernels {
		at, found := slices.BinarySearchFunc(c.launches, k.correlation, func(l launch, id int64) int { return cmp.Compare(l.correlation, id) })
		switch {
		case found:
			origins[i] = c.launches[at]
		// Until 2024, a kernel's external ID merely repeats its correlation.
		case k.externalID != 0 && k.externalID != k.correlation:
			if byExternalID == nil {
				byExternalID = externalIDs(threads)
			}
			origins[i] = byExternalID[k.externalID]
		}
	}
	c.launches = nil
	return origins
}

func externalIDs(threads []*thread) map[int64]launch {
	ids := map[int64]launch{}
	for _, t := range threads {
		for _, events := range [][]hostEvent{t.annotations, t.records} {
			for _, e := range events {
				ids[e.externalID] = launch{at: e.Start, thread: t}
			}
		}
	}
	return ids
}

// startedBy returns how many of the sorted events start no later than a time.
func startedBy(events []hostEvent, at time.Duration) int {
	return sort.Search(len(events), func(i int) bool { return events[i].Start > at })
}

// enclosing returns the innermost event that spans a time, or nil.
func enclosing(events []hostEvent, at time.Duration) *hostEvent {
	if n := startedBy(events, at); n > 0 && at <= events[n-1].End {
		return &events[n-1]
	}
	return nil
}

func describedBy(e *hostEvent) *description {
	if e == nil {
		return nil
	}
	return e.description
}

// batch describes the kernel of batch_isend_irecv, from the sends and receives that were enqueued
// since the thread's previous kernel. It returns the fallback if there were none.
func (t *thread) batch(r *resolver, fallback *Args, since Span) *Args {
	first := startedBy(t.records, since.Start)
	var batch *Args
	for _, e := range t.records[first:max(first, startedBy(t.records, since.End))] {
		part := r.argsOf(sources{record: e.description})
		if !c10d.PointToPoint(part.Routine) || part.Bytes < 0 {
			continue
		}
		if batch == nil {
			batch = &Args{Routine: c10d.SendRecv, Type: part.Type, Group: part.Group, GroupSize: part.GroupSize, Peer: c10d.Unknown}
		}
		if part.Routine == c10d.Send {
			batch.In += part.Bytes
		} else {
			batch.Out += part.Bytes
		}
		batch.Bytes = max(batch.In, batch.Out)
	}
	return cmp.Or(batch, fallback)
}
