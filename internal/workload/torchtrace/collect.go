package torchtrace

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gocomm/internal/workload/c10d"
)

// maxKept bounds the events that are kept of one trace, and with them the memory.
const maxKept = 50_000_000

// A hostEvent is a call as the CPU saw it.
type hostEvent struct {
	Span
	*description
	externalID, seq int64
}

// A thread holds its events by kind. Those of one kind do not overlap, but for a barrier's.
type thread struct {
	id int32
	// One call has up to three: c10d::allreduce_, then record_param_comms, then nccl:all_reduce.
	operators, records, annotations []hostEvent
	gloo                            []hostEvent
	compute                         Spans
}

// A launch is the CPU's side of a kernel.
type launch struct {
	at          time.Duration
	thread      *thread
	correlation int64
}

// A kernel is one of NCCL's. Its description is nil if it has no arguments.
type kernel struct {
	hostEvent
	correlation int64
	stream      int32
}

type step struct {
	Span
	number int
}

// A collector keeps what matters of the events, which come in any order.
type collector struct {
	trace     Trace
	hasEvents bool
	// glooGroups are the groups that have gloo's worker threads.
	glooGroups []*c10d.Group
	describer

	threads       map[string]*thread
	launches      []launch
	kernels       []kernel
	gpuCompute    Spans
	steps         []step
	profilerStart Spans

	kept, untimed int
	enqueuedOnly  bool
}

func newCollector() *collector {
	return &collector{trace: Trace{Rank: c10d.Unknown}, threads: map[string]*thread{}, describer: describer{seen: map[string]*description{}}}
}

func (c *collector) addMember(name string, v value) error {
	switch name {
	case "host_name":
		c.trace.Host = c10d.Printable(v.text())
	case "distributedInfo":
		return c.addDistributedInfo(v)
	}
	return nil
}

func (c *collector) addDistributedInfo(info value) error {
	rank, size := int64(c10d.Unknown), int64(0)
	info.members(func(key []byte, v value) {
		switch string(key) {
		case "rank":
			rank = v.whole(c10d.Unknown)
		case "world_size":
			size = v.whole(0)
		case "pg_config":
			for _, config := range v.items() {
				c.addGroup(config)
			}
		}
	})
	if max(rank+1, size) > c10d.MaxRanks || rank > c10d.MaxRanks {
		return fmt.Errorf("it is from a job of more than %d ranks", c10d.MaxRanks)
	}
	if size > 0 && rank >= size {
		return fmt.Errorf("it says that it is from rank %d of only %d", rank, size)
	}
	c.trace.Rank, c.trace.WorldSize = int(max(rank, c10d.Unknown)), int(max(size, 0))
	return nil
}

func (c *collector) addGroup(config value) {
	var name, description, backends, ranks string
	config.members(func(key []byte, v value) {
		switch string(key) {
		case "pg_name", "pg_id":
			name = v.text()
		case "pg_desc":
			description = v.text()
		case "backend_config":
			backends = v.text()
		case "ranks":
			ranks = v.text()
		}
	})
	group := c10d.NewGroup(name, description, c10d.List[int](ranks))
	c.trace.Groups = append(c.trace.Groups, group)
	if strings.Contains(backends, "gloo") {
		c.glooGroups = append(c.glooGroups, group)
	}
}

func (c *collector) addEvent(e *event) error {
	if string(e.phase) != `"X"` {
		return nil
	}
	add := c.adderFor(e.category.bare(), e.name.bare())
	if add == nil {
		return nil
	}
	start, startOK := e.start.microseconds()
	duration, durationOK := e.duration.microseconds()
	if !startOK || !durationOK || duration < 0 {
		c.untimed++
		return nil
	}
	add(c, e, Span{start, start + duration})
	c.kept++
	if c.kept > maxKept {
		return fmt.Errorf("it has more than %d million kernels and operators; profile fewer steps", maxKept/1_000_000)
	}
	return nil
}

// adderFor returns nil for an event that is not needed. The capitalized categories are those of 2021.
func (c *collector) adderFor(category, name []byte) func(*collector, *event, Span) {
	starts := func(prefix string) bool { return len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix }
	switch string(category) {
	case "kernel", "Kernel":
		if isCommunication(name) {
			return (*collector).addKernel
		}
		return (*collector).addGPUCompute
	case "cuda_runtime", "cuda_driver", "Runtime":
		if bytes.Contains(name, []byte("Launch")) {
			return (*collector).addLaunch
		}
	case "Trace":
		return (*collector).addProfilerSpan
	case "cpu_op", "user_annotation", "Operator":
		switch {
		case starts("aten::") && len(c.gpuCompute) == 0:
			return (*collector).addHostCompute
		case starts("c10d::"):
			return (*collector).addOperator
		case starts("record_param_comms"):
			return (*collector).addRecord
		case starts("nccl:"):
			return (*collector).addAnnotation
		case starts("gloo:"):
			return (*collector).addGloo
		case starts(stepPrefix):
			return (*collector).addStep
		}
	}
	return nil
}

// isCommunication goes by the name, since a copy that a call launches carries the call's arguments too.
func isCommunication(name []byte) bool {
	const reach = 48 // past "void ", a namespace or C++'s mangling
	function := name[:min(len(name), reach)]
	if !bytes.Contains(function, []byte("ccl")) {
		return false
	}
	return bytes.Contains(function, []byte("nccl")) || bytes.Contains(function, []byte("rccl")) || bytes.Contains(function, []byte("msccl"))
}

func (c *collector) threadOf(e *event) *thread {
	t := c.threads[string(e.thread)]
	if t == nil {
		t = &thread{id: int32(e.thread.whole(0))}
		c.threads[string(e.thread)] = t
	}
	return t
}

func (c *collector) addKernel(e *event, s Span) {
	f := fieldsOf(e.args)
	c.kernels = append(c.kernels, kernel{f.event(s, c.fromRecord(&f)), f.correlation.whole(0), int32(f.stream.whole(e.thread.whole(0)))})
}

func (c *collector) addGPUCompute(_ *event, s Span) { c.gpuCompute = c.gpuCompute.add(s) }

func (c *collector) addHostCompute(e *event, s Span) {
	t := c.threadOf(e)
	t.compute = t.compute.add(s)
}

func (c *collector) addLaunch(e *event, s Span) {
	e.args.members(func(key []byte, v value) {
		if string(key) == "correlation" {
			c.launches = append(c.launches, launch{s.Start, c.threadOf(e), v.whole(0)})
		}
	})
}

func (c *collector) addProfilerSpan(_ *event, s Span) {
	c.profilerStart = Spans{{s.Start, s.Start}}
}

func (c *collector) addOperator(e *event, s Span) {
	f, t := fieldsOf(e.args), c.threadOf(e)
	t.operators = append(t.operators, f.event(s, c.fromOperator(e.name, &f)))
}

func (c *collector) addRecord(e *event, s Span) {
	f, t := fieldsOf(e.args), c.threadOf(e)
	if d := c.fromRecord(&f); d != nil {
		t.records = append(t.records, f.event(s, d))
	}
}

func (c *collector) addAnnotation(e *event, s Span) {
	f, t := fieldsOf(e.args), c.threadOf(e)
	t.annotations = append(t.annotations, f.event(s, c.fromAnnotation(e.name, &f)))
}

func (c *collector) addGloo(e *event, s Span) {
	f, t := fieldsOf(e.args), c.threadOf(e)
	t.gloo = append(t.gloo, f.event(s, c.fromAnnotation(e.name, &f)))
}

const stepPrefix = "ProfilerStep#"

func (c *collector) addStep(e *event, s Span) {
	c.steps = append(c.steps, step{s, int(value(e.name.bare()[len(stepPrefix):]).whole(0))})
}

func (c *collector) finish() *Trace {
	threads := c.sortedThreads()
	resolve := newResolver(c.trace.Groups)
	t := c.trace // a copy, so that the rest of the collector can be freed
	t.Calls = append(c.kernelCalls(threads, resolve), c.glooCalls(threads, resolve)...)
	slices.SortStableFunc(t.Calls, func(a, b Call) int { return cmp.Or(cmp.Compare(a.enqueued, b.enqueued), cmp.Compare(a.Start, b.Start)) })
	c.enqueuedOnly = len(c.kernels) == 0 && slices.ContainsFunc(threads, func(t *thread) bool { return len(t.annotations) > 0 })

	communication, compute := c.communication(threads), c.compute(threads)
	t.Exposed = communication.Without(compute)
	c.setSteps(&t)
	covered, startKnown := c.profiled(communication, compute)
	t.Profiled, t.StartKnown = Spans{covered}, startKnown
	return &t
}

func (c *collector) sortedThreads() (threads []*thread) {
	for _, t := range c.threads {
		for _, events := range [][]hostEvent{t.operators, t.records, t.annotations, t.gloo} {
			slices.SortStableFunc(events, byStart)
		}
		threads = append(threads, t)
	}
	slices.SortFunc(threads, func(a, b *thread) int { return cmp.Compare(a.id, b.id) })
	return threads
}

func byStart(a, b hostEvent) int { return cmp.Compare(a.Start, b.Start) }

func (c *collector) communication(threads []*thread) (spans Spans) {
	for _, k := range c.kernels {
		spans = spans.add(k.Span)
	}
	for _, t := range threads {
		for _, e := range t.gloo {
			spans = spans.add(e.Span)
		}
	}
	return spans.Merged()
}

// compute returns the other kernels or, in a job without GPUs, the operators outside gloo's threads.
func (c *collector) compute(threads []*thread) (spans Spans) {
	if len(c.gpuCompute) > 0 || len(c.kernels) > 0 {
		return c.gpuCompute.Merged()
	}
	for _, t := range threads {
		if !t.isGlooWorker() {
			spans = append(spans, t.compute...)
		}
	}
	return spans.Merged()
}

func (c *collector) setSteps(t *Trace) {
	slices.SortFunc(c.steps, func(a, b step) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range c.steps {
		t.Steps = append(t.Steps, s.number)
	}
	current, later := c10d.Unknown, c.steps
	for i := range t.Calls {
		for len(later) > 0 && later[0].Start <= t.Calls[i].enqueued {
			current, later = later[0].number, later[1:]
		}
		t.Calls[i].step = int32(current)
	}
}

// profiled returns the time that the trace covers. A GPU may still be at work after the last step.
func (c *collector) profiled(communication, compute Spans) (covered Span, startKnown bool) {
	marks := c.profilerStart
	if len(c.steps) > 0 {
		marks = Spans{{c.steps[0].Start, c.steps[len(c.steps)-1].End}}
	}
	startKnown = len(marks) > 0
	if n := len(communication); n > 0 {
		marks = append(marks, communication[0], communication[n-1])
	}
	if n := len(compute); n > 0 {
		marks = append(marks, Span{compute[n-1].End, compute[n-1].End})
	}
	if !startKnown && len(compute) > 0 {
		marks = append(marks, compute[0])
	}
	if len(marks) == 0 {
		return Span{}, false
	}
	marks = marks.Merged()
	return Span{marks[0].Start, marks[len(marks)-1].End}, startKnown
}
