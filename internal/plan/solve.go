package plan

import (
	"fmt"
	"slices"

	"gocomm/internal/words"
	"gocomm/prefetch"
)

// The strategies.
const (
	None        = "none"
	DeepCompile = "deepcompile"
	Gocomm      = "gocomm"
)

// Budget is the limits as users give them.
type Budget struct {
	DeviceMemory    int64
	MemoryPercent   float64
	Buffered, Fused int64
}

// Outcome is one strategy's schedule.
type Outcome struct {
	*prefetch.Schedule
	Strategy     string
	WithinLimits bool
	// Measured is the step time in µs, once the schedule has been run.
	Measured *float64
}

// Run is a job that ran the schedules.
type Run struct {
	Backend   string `json:"backend"`
	Bootstrap string `json:"bootstrap"`
	Ranks     int    `json:"ranks"`
	Nodes     int    `json:"nodes"`
	Steps     int    `json:"steps"`
}

// Report compares the strategies on a problem.
type Report struct {
	// Nodes are what the schedules' steps refer to.
	Nodes []prefetch.Node
	// Outcomes are those of None, DeepCompile and Gocomm, and Chosen is one of them.
	Outcomes []*Outcome
	Chosen   *Outcome
	Warnings []string
	// Ran says where the Measured times come from.
	Ran *Run

	problem      *Problem
	deviceMemory int64
	limits       prefetch.Limits
	lowerBound   float64
	compute      float64
	gathers      int
	scatters     int
}

// Solve makes every strategy's schedule, and chooses the one named.
func (p *Problem) Solve(budget Budget, strategy string) *Report {
	model := p.gatherTimes
	limits := prefetch.Limits{
		Memory: int64(float64(budget.DeviceMemory) * budget.MemoryPercent / 100), Buffered: budget.Buffered, Fused: budget.Fused,
	}
	r := &Report{
		Nodes: p.Graph.Nodes(), Warnings: append([]string{}, p.warnings...),
		Outcomes: []*Outcome{
			{Strategy: None, Schedule: p.Graph.OnDemand(model)},
			{Strategy: DeepCompile, Schedule: p.Graph.DeepCompile(model, limits)},
			{Strategy: Gocomm, Schedule: p.Graph.Plan(model, limits)},
		},
		problem: p, deviceMemory: budget.DeviceMemory, limits: limits, lowerBound: p.Graph.LowerBound(model, limits),
	}
	for _, node := range r.Nodes {
		r.compute += node.Time
		switch node.Kind {
		case prefetch.AllGather:
			r.gathers++
		case prefetch.ReduceScatter:
			r.scatters++
		}
	}
	for _, o := range r.Outcomes {
		_, excess := r.worstOverrun(o)
		o.WithinLimits = excess == 0
		if o.Strategy == strategy {
			r.Chosen = o
		}
	}
	r.checkGraph()
	r.checkChosen()
	r.checkCurves()
	return r
}

// worstOverrun finds where prefetching lifts memory furthest above the limit. That is the only
// limit that any strategy can break.
func (r *Report) worstOverrun(o *Outcome) (node int, excess int64) {
	for _, step := range o.Steps {
		if step.IsPrefetch() {
			continue
		}
		if over := step.Memory - max(r.limits.Memory, r.Nodes[step.Node].Peak); over > excess {
			node, excess = step.Node, over
		}
	}
	return node, excess
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, "warning: "+fmt.Sprintf(format, args...))
}

func (r *Report) checkGraph() {
	switch peak := r.Outcomes[0].Peak; {
	case peak > r.limits.Memory:
		worst := r.Nodes[slices.IndexFunc(r.Nodes, func(n prefetch.Node) bool { return n.Peak == peak })]
		r.warn("the graph is over the memory limit of %s before any prefetch: node %.60q needs %s",
			words.Bytes(r.limits.Memory), worst.Name, words.Bytes(peak))
	case peak == 0 && r.gathers > 0:
		r.warn(`no node has "peak_bytes", so all of the memory counts as free`)
	}
	if r.compute == 0 && r.gathers > 0 {
		r.warn(`no node has "time_us", so there is no compute to hide communication behind`)
	}
}

func (r *Report) checkChosen() {
	if node, excess := r.worstOverrun(r.Chosen); excess > 0 {
		r.warn("the %s schedule breaks the memory limit of %s by up to %s, at node %.60q; the default strategy stays within it",
			r.Chosen.Strategy, words.Bytes(r.limits.Memory), words.Bytes(excess), r.Nodes[node].Name)
	}
}
