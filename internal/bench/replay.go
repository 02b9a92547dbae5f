package bench

import (
	"cmp"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/matrix"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/words"
	"gocomm/internal/workload/pattern"
)

// maxReplayPoints lets the longest file run in both placements.
const maxReplayPoints = 2_000_000

// Replay measures the rows of a pattern file, in the file's order.
type Replay struct {
	Placements []string
	// Only rank 0 has the file.
	Name string        `json:"-"`
	File *pattern.File `json:"-"`
}

// replayCall is what every rank must know of a row. The JSON names are short because a million may be sent.
type replayCall struct {
	Line    int             `json:"l"`
	Routine routine.Routine `json:"r,omitempty"`
	Type    dtype.Type      `json:"t,omitempty"`
	Op      dtype.Op        `json:"o,omitempty"`
	Count   int64           `json:"c"`
	Splits  [][]int64       `json:"s,omitempty"`
	groupShape
}

// groupShape is the ranks of a group, and the hosts that it spans or 0. The zero shape stands for the
// groups that the options ask for.
type groupShape struct {
	Ranks int `json:"n,omitempty"`
	Hosts int `json:"h,omitempty"`
}

// newReplayCall fits a row to the job. A row that sent anything still sends at least one element.
func newReplayCall(row pattern.Row, j *job.Job, fallback *Layout) replayCall {
	c := replayCall{Line: row.Line, Routine: row.Routine, Type: row.Type, Op: row.Op, Count: row.Count}
	switch {
	case row.Ranks == 0, row.Nodes == 0 && row.Ranks == fallback.Size():
	case j.Size%row.Ranks != 0:
		c.Ranks = j.Size
	default:
		c.Ranks, c.Hosts = row.Ranks, min(row.Nodes, j.Hosts)
	}
	if row.Splits != nil && row.Ranks == cmp.Or(c.Ranks, fallback.Size()) { // on other ranks, the shares are equal
		c.Routine, c.Splits = routine.AllToAllV, row.Splits
	}
	if row.HasCount && row.Ranks == 0 { // the count holds on any number of ranks
		return c
	}
	elements := row.Bytes / row.Type.Size()
	if row.HasCount {
		elements = row.Count * row.Routine.Blocks(row.Ranks)
	}
	c.Count = max(elements/row.Routine.Blocks(cmp.Or(c.Ranks, fallback.Size())), min(elements, 1))
	return c
}

// Measure implements Source.
func (s Replay) Measure(r *Runner) error {
	plans, err := s.plans(r)
	if err != nil {
		return err
	}
	if err := r.MeasureAll(plans...); err != nil || r.Job.Rank != 0 {
		return err
	}
	withTotals := *r.Doc.Pattern
	withTotals.AddUp(r.Doc.Results, len(s.File.Rows))
	r.Doc.Pattern = &withTotals
	return nil
}

func (s Replay) plans(r *Runner) ([]*Plan, error) {
	fallback, err := r.defaultLayout()
	if err != nil {
		return nil, err
	}
	var calls []replayCall
	if r.Job.Rank == 0 {
		calls = s.describe(r, fallback)
	}
	if calls, err = job.Broadcast(r.Job, calls); err != nil {
		return nil, err
	}
	p, err := s.plan(r, fallback, calls)
	return []*Plan{p}, err
}

// describe adds the file to the document, and returns its calls.
func (s Replay) describe(r *Runner, fallback *Layout) (calls []replayCall) {
	r.Doc.Pattern = results.NewPattern(s.Name, s.File.Columns)
	var routines []routine.Routine
	var types []dtype.Type
	for _, row := range s.File.Rows {
		r.Doc.Pattern.MakeRoom(row.Cells)
		call := newReplayCall(row, r.Job, fallback)
		calls = append(calls, call)
		routines, types = append(routines, call.Routine), append(types, row.Type)
	}
	slices.Sort(routines)
	slices.Sort(types)
	r.Describe(slices.Compact(routines), slices.Compact(types))
	return calls
}

func (s Replay) plan(r *Runner, fallback *Layout, calls []replayCall) (*Plan, error) {
	p := &Plan{Name: "the pattern file", OnOutOfMemory: SkipRows}
	p.Annotate = func(pt Point, row *results.Row) { s.annotate(r.Job, fallback, pt, row) }
	layouts := map[groupShape]*Layout{{}: fallback}
	for _, row := range calls {
		layout := layouts[row.groupShape]
		if layout == nil {
			ranks := groups.Strided(r.Job.Size, row.Ranks, 1)
			if row.Hosts > 0 {
				ranks = r.Job.HostOf.Spread(row.Ranks, row.Hosts)
			}
			layout = r.LayoutOf(ranks)
			layouts[row.groupShape] = layout
		}
		if row.Routine.Rooted() && r.Options.Root >= layout.Size() {
			return nil, fault.Usage.Errorf("--root %d: line %d runs on %s", r.Options.Root, row.Line, words.Count(layout.Size(), "rank"))
		}
		call := backend.Call{Routine: row.Routine, Count: row.Count, Type: row.Type, Op: row.Op, Root: r.Options.Root}
		for _, pt := range r.Points(layout, call, placementsOf(row.Routine, s.Placements)...) {
			pt.line = row.Line
			if row.Splits != nil {
				pt = pt.WithMatrix(matrix.Matrix{Rows: row.Splits})
			}
			if pt.Count == 0 {
				p.addSkip(pt, 0, unsupported, "a row of no elements sends nothing")
			} else {
				p.Points = append(p.Points, pt)
			}
		}
		if len(p.Points) > maxReplayPoints {
			return nil, fault.Usage.Errorf("the replay has over %d points, counting every placement, algorithm and protocol", maxReplayPoints)
		}
		r.Job.Watchdog.Beat()
	}
	return p, nil
}

// annotate adds the file's own row to a result, and notes how the replay differs from the logged job.
func (s Replay) annotate(j *job.Job, fallback *Layout, pt Point, row *results.Row) {
	i, _ := slices.BinarySearchFunc(s.File.Rows, pt.line, func(row pattern.Row, line int) int { return cmp.Compare(row.Line, line) })
	logged := s.File.Rows[i]
	row.Pattern = &results.PatternRow{Line: logged.Line, Cells: logged.Cells, Calls: logged.Calls}
	if logged.Calls != nil {
		row.Pattern.Total = results.Some(float64(*logged.Calls) * row.Time)
	}
	note := func(note results.Note, applies bool) {
		if applies {
			row.Notes = append(row.Notes, note)
		}
	}
	sameSize, userPlaced := logged.Ranks == pt.Size(), pt.Layout == fallback && pt.Size() < j.Size
	note(results.WholeJob, !sameSize && pt.Size() == j.Size)
	note(results.PlacementAssumed, sameSize && logged.Nodes == 0 && j.Hosts > 1 && pt.Size() > 1 && !userPlaced)
	note(results.OtherHosts, sameSize && logged.Nodes > 0 && (pt.minHosts != logged.Nodes || pt.maxHosts != logged.Nodes))
	note(results.DefaultsAssumed, logged.Assumed)
	note(results.Unaligned, pt.Splits == nil && pt.Routine.Blocks(pt.Size()) > 1 && pt.BlockBytes()%routine.ShareAlignment != 0)
}
