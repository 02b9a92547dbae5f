package plan

import (
	"fmt"
	"io"
	"math"

	"gocomm/internal/plan/graphfile"
	"gocomm/internal/results"
	"gocomm/prefetch"
)

// The trace's tracks, as thread numbers.
const (
	computeTrack = iota + 1
	linkTrack
)

// event is in the Trace Event Format, whose times are in µs.
type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

type trace struct {
	Events []event `json:"traceEvents"`
}

func (t *trace) add(e event) {
	e.Process, e.Start = 1, nanosecond(e.Start)
	t.Events = append(t.Events, e)
}

// span ends a nanosecond early. Perfetto truncates times to nanoseconds, which could otherwise move a
// start into the span before it, and spans on one track must not overlap.
func (t *trace) span(track int, category, name string, start, end float64, args map[string]any) {
	if duration := nanosecond(nanosecond(end) - nanosecond(start) - 0.001); duration > 0 {
		t.add(event{Name: name, Phase: "X", Category: category, Thread: track, Start: start, Duration: duration, Args: args})
	}
}

func nanosecond(microseconds float64) float64 { return math.Round(microseconds*1000) / 1000 }

// WriteTrace writes the predicted timeline of the chosen schedule, for Perfetto or chrome://tracing.
func (r *Report) WriteTrace(w io.Writer) error {
	var t trace
	t.add(event{Name: "process_name", Phase: "M", Args: map[string]any{"name": r.Chosen.Strategy + " schedule, predicted"}})
	t.add(event{Name: "thread_name", Phase: "M", Thread: computeTrack, Args: map[string]any{"name": "compute"}})
	t.add(event{Name: "thread_name", Phase: "M", Thread: linkTrack, Args: map[string]any{"name": "communication"}})
	var end float64
	for _, step := range r.Chosen.Steps {
		if len(step.Fetch) > 0 {
			r.traceCall(&t, step)
		}
		if step.IsPrefetch() {
			continue
		}
		node := r.Nodes[step.Node]
		if node.Kind == prefetch.ReduceScatter {
			t.span(linkTrack, "communication", node.Name, step.Sent, step.Arrived, map[string]any{"bytes": step.Bytes})
		}
		end = step.Started + node.Time
		t.add(event{Name: "memory", Phase: "C", Thread: computeTrack, Start: step.Reached, Args: map[string]any{
			"graph": node.Peak, "buffered": step.Memory - node.Peak,
		}})
		t.span(computeTrack, "wait", "wait for "+node.Name, step.Reached, step.Started, nil)
		t.span(computeTrack, string(node.Kind), node.Name, step.Started, end, nil)
	}
	t.span(computeTrack, "wait", "wait for the last gradients", end, r.Chosen.Time, nil)
	return results.WriteJSON(w, t)
}

func (r *Report) traceCall(t *trace, step prefetch.Step) {
	tensors := r.fetchedBy(step)
	name := tensors[len(tensors)-1]
	if len(tensors) > 1 {
		name += fmt.Sprintf(" and %d more", len(tensors)-1)
	}
	t.span(linkTrack, "communication", name, step.Sent, step.Arrived, map[string]any{"bytes": step.Bytes, "tensors": tensors})
}

// WriteGraph writes the graph as it was planned, in the form that --graph reads.
func (r *Report) WriteGraph(w io.Writer) error {
	_, err := w.Write(graphfile.Text(r.problem.Graph))
	return err
}
