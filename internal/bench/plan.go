package bench

import (
	"fmt"
	"slices"
	"strconv"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// point is one row to measure. Its call has no buffers yet.
type point struct {
	backend.Call
	*stage
	placement  string
	line       int // of the pattern file, or 0
	onLastAxis bool
}

func (p point) bytes() int64     { return p.BlockBytes() * p.Routine.Blocks(p.size()) }
func (p point) sendBytes() int64 { return p.BlockBytes() * p.Routine.SendBlocks(p.size()) }
func (p point) recvBytes() int64 { return p.BlockBytes() * p.Routine.RecvBlocks(p.size()) }

func (p point) member() routine.Member {
	return routine.Member{Rank: p.rank, Ranks: p.size(), Root: p.Root}
}

// rivals reports whether two points of a plan differ in nothing but their tuning.
func (p point) rivals(other point) bool {
	p.stage = other.stage
	return p == other
}

func (p point) String() string {
	name := fmt.Sprintf("%s of %d bytes (%s", p.routineName(), p.bytes(), p.Type)
	if p.Routine.Reduces() {
		name += " " + p.Op.String()
	}
	name += ", " + map[string]string{results.InPlace: "in place", results.OutOfPlace: "out of place"}[p.placement]
	if p.tuning != (tuning{}) {
		name += ", " + p.tuning.String()
	}
	if p.line > 0 {
		name += fmt.Sprintf(", line %d", p.line)
	}
	return name + ")"
}

// variants returns a call's points: one for each placement on each stage.
func (c Config) variants(call backend.Call, stages []*stage) (points []point) {
	if call.Routine.Rooted() {
		call.Root = c.Root
	}
	for _, placement := range c.placements(call.Routine) {
		for _, s := range stages {
			pt := point{Call: call, stage: s, placement: placement}
			pt.To, pt.From = pt.member().Next(), pt.member().Previous()
			points = append(points, pt)
		}
	}
	return points
}

// omission is a set of skipped points. code is the exit code if nothing else is left to measure.
type omission struct {
	results.Skipped
	code fault.Code
}

func (o omission) String() string {
	if len(o.Lines) == 0 {
		return o.Reason
	}
	lines := make([]string, len(o.Lines))
	for i, line := range o.Lines {
		lines[i] = strconv.Itoa(line)
	}
	return fmt.Sprintf("%s (%s, line %s)", o.Reason, o.Routine, words.List(lines))
}

// plan is the points that share one pair of buffers: a routine's part of a sweep, or a pattern file.
type plan struct {
	name      string
	points    []point
	omissions []omission
	cutShort  bool
}

func (p *plan) omit(pt point, bytes int64, code fault.Code, reason string) {
	i := slices.IndexFunc(p.omissions, func(o omission) bool { return o.Reason == reason && o.Routine == pt.routineName() })
	if i < 0 {
		i = len(p.omissions)
		p.omissions = append(p.omissions, omission{results.Skipped{Routine: pt.routineName(), MinBytes: bytes, Reason: reason}, code})
	}
	o := &p.omissions[i]
	o.MinBytes, o.MaxBytes, o.Points = min(o.MinBytes, bytes), max(o.MaxBytes, bytes), o.Points+1
	if pt.line > 0 && (o.Lines == nil || o.Lines[len(o.Lines)-1] != pt.line) {
		o.Lines = append(o.Lines, pt.line)
	}
}

// dropIf omits the points for which reason returns any. It asks once for each, in order.
func (p *plan) dropIf(code fault.Code, reason func(point) string) {
	kept := p.points[:0]
	for _, pt := range p.points {
		if why := reason(pt); why != "" {
			p.omit(pt, pt.bytes(), code, why)
		} else {
			kept = append(kept, pt)
		}
	}
	p.points = kept
}
