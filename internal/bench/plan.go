package bench

import (
	"fmt"
	"slices"
	"strconv"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/measure"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Point is one row to measure. Its call has no buffers yet.
type Point struct {
	backend.Call
	*communicator
	// Unalign is how many elements into their allocations the buffers start.
	Unalign    int64
	placement  string
	line       int // of the pattern file, or 0
	onLastAxis bool
	// busiest is the most elements that any rank sends or receives, if the call has Splits.
	busiest int64
}

// Points returns a call's points on a layout: one for each placement and each tuning that can affect it.
func (r *Runner) Points(layout *Layout, call backend.Call, placements ...string) (points []Point) {
	if !call.Routine.Rooted() {
		call.Root = 0
	}
	me := routine.Member{Rank: layout.rank, Ranks: layout.Size()}
	call.To, call.From = me.Next(), me.Previous()
	for _, placement := range placements {
		for _, c := range r.comms.forRoutine(layout, call.Routine) {
			points = append(points, Point{Call: call, communicator: c, placement: placement})
		}
	}
	return points
}

// placementsOf returns those of the placements asked for that a routine has, or else its only one.
func placementsOf(r routine.Routine, asked []string) []string {
	if !r.HasInPlace() {
		return []string{results.OutOfPlace}
	}
	return asked
}

// Bytes returns the size of the larger buffer, on the rank where it is largest.
func (p Point) Bytes() int64 {
	if p.Splits != nil {
		return p.busiest * p.Type.Size()
	}
	return p.BlockBytes() * p.Routine.Blocks(p.Size())
}

// ownCall returns this rank's part. That of an idle rank has no elements.
func (p Point) ownCall() measure.Call {
	if p.idle() {
		return measure.Call{Ranks: 1}
	}
	return measure.Call{Call: p.Call, Rank: p.rank, Ranks: p.Size(), InPlace: p.placement == results.InPlace, Offset: p.Unalign * p.Type.Size()}
}

// extent returns the memory that this rank needs to run any of the points.
func extent(points []Point) (e measure.Extent) {
	for _, pt := range points {
		e = e.Max(pt.ownCall().Extent())
	}
	return e
}

// isVariantOf reports whether two points differ in nothing but their tuning.
func (p Point) isVariantOf(other Point) bool {
	sameLayout := p.Layout == other.Layout
	p.communicator = other.communicator
	return sameLayout && p == other
}

// routineName is what --routine calls the point.
func (p Point) routineName() string {
	if p.Rows == 0 {
		return p.Routine.String()
	}
	return routine.OnAxis{Routine: p.Routine, Last: p.onLastAxis}.String()
}

func (p Point) String() string {
	name := fmt.Sprintf("%s of %d bytes (%s", p.routineName(), p.Bytes(), p.Type)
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

// Plan is points that share one pair of buffers, such as one routine's part of a sweep.
type Plan struct {
	Name   string
	Points []Point
	// OnOutOfMemory says what it means if some points do not fit.
	OnOutOfMemory MemoryPolicy
	// Alloc, if set, allocates the buffers in place of the backend. It gets the first point's communicator.
	Alloc func(comm backend.Comm, bytes int64) (backend.Memory, error)
	// Annotate, if set, adds to each row on rank 0.
	Annotate func(Point, *results.Row)
	// Detail, if set, receives that of each timed batch.
	Detail *backend.Detail

	skips       []skip
	outOfMemory bool
	buffers     *measure.Buffers
}

// skipKind says how to report skipped points. code is the exit code if nothing else is left to measure.
type skipKind struct {
	heading string
	code    fault.Code
}

var unsupported = skipKind{"note: some points are skipped", fault.Usage}

// skip is the points of one routine that are skipped for one reason.
type skip struct {
	results.Skipped
	skipKind
}

func (s skip) String() string {
	if len(s.Lines) == 0 {
		return s.Reason
	}
	lines := make([]string, len(s.Lines))
	for i, line := range s.Lines {
		lines[i] = strconv.Itoa(line)
	}
	return fmt.Sprintf("%s (%s, line %s)", s.Reason, s.Routine, words.List(lines))
}

func (p *Plan) addSkip(pt Point, bytes int64, kind skipKind, reason string) {
	i := slices.IndexFunc(p.skips, func(s skip) bool { return s.Reason == reason && s.Routine == pt.routineName() })
	if i < 0 {
		i = len(p.skips)
		p.skips = append(p.skips, skip{results.Skipped{Routine: pt.routineName(), MinBytes: bytes, Reason: reason}, kind})
	}
	s := &p.skips[i]
	s.MinBytes, s.MaxBytes = min(s.MinBytes, bytes), max(s.MaxBytes, bytes)
	s.Points++
	if pt.line > 0 && (s.Lines == nil || s.Lines[len(s.Lines)-1] != pt.line) {
		s.Lines = append(s.Lines, pt.line)
	}
}

// skipIf skips the points for which reason returns one. It asks once for each point, in order.
func (p *Plan) skipIf(kind skipKind, reason func(Point) (string, error)) error {
	kept := p.Points[:0]
	for _, pt := range p.Points {
		why, err := reason(pt)
		switch {
		case err != nil:
			return err
		case why != "":
			p.addSkip(pt, pt.Bytes(), kind, why)
		default:
			kept = append(kept, pt)
		}
	}
	p.Points = kept
	return nil
}
