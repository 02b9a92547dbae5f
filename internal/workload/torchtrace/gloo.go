package torchtrace

import (
	"slices"

	"gocomm/internal/workload/c10d"
)

// Gloo records no group. But each group starts this many threads when it is made, and only they run
// its collectives, so the threads in the order of their IDs are the groups in the order of their creation.
const workersPerGroup = 2

// isGlooWorker tells gloo's threads from the program's, which run sends and receives themselves.
func (t *thread) isGlooWorker() bool {
	return slices.ContainsFunc(t.gloo, func(e hostEvent) bool { return !c10d.PointToPoint(e.routine) })
}

func (c *collector) glooCalls(threads []*thread, r *resolver) (calls []Call) {
	workers := slices.DeleteFunc(slices.Clone(threads), func(t *thread) bool { return !t.isGlooWorker() })
	everyGroupRan := (len(workers)+workersPerGroup-1)/workersPerGroup == len(c.glooGroups)
	type placed struct {
		hostEvent
		*thread
		stream int32
		group  *c10d.Group
	}
	var events []placed
	for _, t := range threads {
		p := placed{thread: t, group: onlyGroup(c.glooGroups)}
		if i := slices.Index(workers, t); i >= 0 {
			p.stream = int32(i / workersPerGroup)
			if everyGroupRan {
				p.group = c.glooGroups[p.stream]
			}
		}
		for _, p.hostEvent = range t.gloo {
			events = append(events, p)
		}
	}
	if len(events) == 0 {
		return nil
	}
	slices.SortStableFunc(events, func(a, b placed) int { return byStart(a.hostEvent, b.hostEvent) })
	queue := newOperatorQueue(threads)
	for _, e := range events {
		call := Call{Start: e.Start, Duration: e.Length(), enqueued: e.Start, stream: e.stream}
		operator := enclosing(e.operators, e.Start)
		if operator == nil {
			operator = queue.take(e.hostEvent)
		}
		if operator != nil {
			call.enqueued = operator.Start
		}
		call.Args = r.argsOf(sources{annotation: e.description, operator: describedBy(operator), group: e.group, onHost: true})
		calls = append(calls, call)
	}
	return calls
}

// An operatorQueue finds the c10d operator that handed a call to one of gloo's threads.
type operatorQueue map[queued][]hostEvent

type queued struct {
	routine  string
	elements int64
}

func queuedAs(d *description) queued {
	switch d.routine {
	case c10d.ReduceScatter: // which gloo runs as an all-reduce
		return queued{c10d.AllReduce, d.in}
	case c10d.Barrier:
		return queued{routine: c10d.Barrier}
	default:
		return queued{d.routine, d.in}
	}
}

func newOperatorQueue(threads []*thread) operatorQueue {
	q := operatorQueue{}
	for _, t := range threads {
		for _, e := range t.operators {
			if wentToNCCL := startedBy(t.annotations, e.End) > startedBy(t.annotations, e.Start-1); !wentToNCCL {
				q[queuedAs(e.description)] = append(q[queuedAs(e.description)], e)
			}
		}
	}
	for _, operators := range q {
		slices.SortStableFunc(operators, byStart)
	}
	return q
}

func (q operatorQueue) take(call hostEvent) *hostEvent {
	key := queuedAs(call.description)
	operators := q[key]
	if len(operators) == 0 || operators[0].Start > call.Start {
		return nil
	}
	q[key] = operators[1:]
	return &operators[0]
}
