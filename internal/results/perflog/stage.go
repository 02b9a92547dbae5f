package perflog

import "slices"

// stage is how far a run's output has come. What belongs to an earlier stage is another run's.
type stage int

const (
	versionStage stage = iota + 1
	nameStage
	optionsStage
	headerStage
	rowsStage
	boundsStage
	averageStage
	lastStage
)

// maxOpen is how many unfinished runs a line is offered to.
const maxOpen = 1024

func (r *run) running() bool { return r != nil && r.stage < boundsStage }
func (r *run) inTable() bool { return r.stage == headerStage || r.stage == rowsStage }

// accepts reports whether a line of a stage can be the run's next.
func (r *run) accepts(next stage) bool { return r != nil && r.stage < next }

// start begins a run.
func (t *reader) start(line int) *run {
	r := newRun(line)
	r.prefix = t.prefix
	t.runs = append(t.runs, r)
	t.keep(&t.runCount)
	t.open = append(t.open[max(len(t.open)+1-maxOpen, 0):], r)
	t.run, t.newestRun = r, r
	return r
}

// newest returns the last open run that fits, or nil.
func (t *reader) newest(fits func(*run) bool) *run {
	for _, r := range slices.Backward(t.open) {
		if fits(r) {
			return r
		}
	}
	return nil
}

// table returns the run whose header a row is under, or nil.
func (t *reader) table() *run { return t.newest((*run).inTable) }

// listed returns the run that has listed its ranks and has no header yet, or nil.
func (t *reader) listed() *run {
	return t.newest(func(r *run) bool { return len(r.listedRanks) > 0 && r.accepts(headerStage) })
}

// runFor gives the line to the newest run that has not passed its stage, or else to a new one.
func (t *reader) runFor(next stage) *run {
	t.endRow()
	r := t.run
	switch {
	case next == boundsStage && t.table() != nil:
		r = t.table()
	case next == headerStage && t.listed() != nil:
		r = t.listed()
	case next <= headerStage:
		r = t.newest(func(r *run) bool { return r.accepts(next) })
	}
	if !r.accepts(next) || r.mpi != nil {
		r = t.start(t.line)
	}
	t.advance(r, next)
	return r
}

// rowsRun returns the run that a row belongs to.
func (t *reader) rowsRun(line int) *run {
	r := t.table()
	if r == nil {
		r = t.run
	}
	if !r.running() {
		r = t.start(line)
	}
	t.advance(r, rowsStage)
	return r
}

func (t *reader) advance(r *run, next stage) {
	if r != t.newestRun {
		r.overlaps = t.newestRun
	}
	r.stage, t.run = next, r
	if next <= rowsStage {
		r.mentioned, t.mentioned = append(r.mentioned, t.mentioned...), nil
	} else {
		t.open = slices.DeleteFunc(t.open, func(other *run) bool { return other == r })
	}
}

// rankRun returns the run that a rank's line belongs to. A job lists its ranks in one piece, as a rule.
func (t *reader) rankRun(rank int, host string) *run {
	lacksRank := func(r *run) bool {
		_, listed := r.listedRanks[rank]
		return !listed && r.accepts(rowsStage)
	}
	if r := t.runOnHost[host]; rank > 0 && r != nil && r.prefix == t.prefix && lacksRank(r) {
		return r
	}
	if t.run != nil && lacksRank(t.run) {
		return t.run
	}
	r := t.newest(func(r *run) bool { return r.accepts(headerStage) && lacksRank(r) })
	if r == nil {
		r = t.start(t.line)
	}
	t.advance(r, max(r.stage, optionsStage))
	return r
}
