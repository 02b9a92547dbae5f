package gate

import (
	"math"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// The verdicts of a row, or of a comparison.
const (
	unchanged     = "unchanged"
	regression    = "regression"
	inconclusive  = "inconclusive"
	notComparable = "not comparable"
	wrongData     = "wrong data" // only of a comparison

	// Only a row has these.
	unsure = "unsure" // slower beyond the tolerance, but within the spread
	faster = "faster"
)

const (
	// twice is the slowdown of a row that the spread does not excuse.
	twice = 2
	// minSharedMemoryShift is how much of it must remain in one host's memory, once the variation between launches is taken out.
	minSharedMemoryShift = 1.8
)

// Change is a row that both sides have.
type Change struct {
	// Run names the new hosts, launch or cycle, where there are several.
	Run        string        `json:"run,omitempty"`
	Routine    string        `json:"routine"`
	DType      string        `json:"dtype"`
	Op         *string       `json:"op"`
	Root       *int          `json:"root"`
	Placement  string        `json:"placement"`
	GroupSize  int           `json:"group_size,omitempty"`
	GroupNodes int           `json:"group_nodes,omitempty"`
	Algo       *string       `json:"algo"`
	Proto      *string       `json:"proto"`
	Shape      results.Shape `json:"shape,omitempty"`
	Bytes      int64         `json:"bytes"`

	OldTime  float64  `json:"old_time_us"`
	NewTime  float64  `json:"new_time_us"`
	OldBusBW *float64 `json:"old_busbw_gb_s"`
	NewBusBW *float64 `json:"new_busbw_gb_s"`
	// Percent is the change of time, and Spread the most of it that noise could explain.
	Percent *float64 `json:"change_pct"`
	Spread  *float64 `json:"spread_pct"`
	Verdict string   `json:"verdict"`

	call results.Call
	// reason says why the verdict is inconclusive.
	reason string
}

func newChange(old, r *results.Row, verdict string) Change {
	return Change{
		Routine: r.Routine, DType: r.DType, Op: r.Op, Root: r.Root, Placement: r.Placement, GroupSize: r.GroupSize, GroupNodes: r.GroupNodes,
		Algo: r.Algo, Proto: r.Proto, Shape: r.Shape, Bytes: r.Bytes, call: r.Call(),
		OldTime: old.Time, NewTime: r.Time, OldBusBW: old.BusBW, NewBusBW: r.BusBW, Percent: percent(r.Time / old.Time), Verdict: verdict,
	}
}

// percent is nil for a ratio that JSON could not hold.
func percent(ratio float64) *float64 {
	if value := 100 * (ratio - 1); !math.IsInf(value, 0) && !math.IsNaN(value) {
		return &value
	}
	return nil
}

func (c Change) passed() bool { return c.Verdict != regression && c.Verdict != inconclusive }

func (c Change) name() string { return words.Join([]string{c.heading(), words.Bytes(c.Bytes)}) }

// markInconclusive makes a row that has passed so far inconclusive.
func (c *Change) markInconclusive(reason string) {
	if c.passed() {
		c.Verdict, c.reason = inconclusive, reason
	}
}

// rule judges the curves of one set of hosts.
type rule struct {
	noise
	tolerance float64
	launches  []results.Document // the new ones
}

func (r rule) slower(ratio float64) bool { return slower(ratio, r.tolerance) }

func (r rule) row(p pair) Change {
	change := newChange(p.old.Row, p.new.Row, unchanged)
	if !p.timed() {
		change.Percent = nil
		change.markInconclusive("a time of 0 cannot be judged")
		return change
	}
	likely, possible := r.spread(p)
	change.Spread = percent(possible)
	switch ratio := p.ratio(); {
	case r.slower(1/ratio) && 1/ratio > possible:
		change.Verdict = faster
	case !r.slower(ratio):
	case ratio > possible:
		change.Verdict = regression
	case ratio > likely:
		change.markInconclusive("a row is slower, and too few launches show the spread")
	case r.doubled(p):
		change.markInconclusive("a row takes twice as long or more, and the spread cannot settle it")
	default:
		change.Verdict = unsure
	}
	if worst := slowest(p.new) / slowest(p.old); !p.hasSamples() && !p.launchesShowSpread() && worst >= twice && r.slower(worst) {
		change.markInconclusive("one measurement of a row takes twice as long or more")
	}
	return change
}

func (r rule) doubled(p pair) bool {
	const rounding = 1e-9
	shift := r.shift(p)
	return p.ratio() >= twice-rounding && r.slower(shift) && (shift >= minSharedMemoryShift || !r.sharedMemory(p))
}
