package bench

import (
	"cmp"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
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

// replayRow is what every rank must know of a row. The JSON names are short because a million may be sent.
type replayRow struct {
	Line    int             `json:"l"`
	Routine routine.Routine `json:"r,omitempty"`
	Type    dtype.Type      `json:"t,omitempty"`
	Op      dtype.Op        `json:"o,omitempty"`
	Ranks   int             `json:"n,omitempty"`
	Nodes   int             `json:"h,omitempty"`
	// Elements is the total, or with PerCall the library's count argument on any number of ranks.
	Elements int64 `json:"e"`
	PerCall  bool  `json:"p,omitempty"`
}

func newReplayRow(from pattern.Row) replayRow {
	row := replayRow{Line: from.Line, Routine: from.Routine, Type: from.Type, Op: from.Op, Ranks: from.Ranks, Nodes: from.Nodes}
	switch {
	case !from.HasCount:
		row.Elements = from.Bytes / from.Type.Size()
	case from.Ranks > 0:
		row.Elements = from.Count * from.Routine.Blocks(from.Ranks)
	default:
		row.Elements, row.PerCall = from.Count, true
	}
	return row
}

// count returns the count argument on so many ranks. It is at least 1 if the row sent anything.
func (row replayRow) count(ranks int) int64 {
	if row.PerCall || row.Elements == 0 {
		return row.Elements
	}
	return max(row.Elements/row.Routine.Blocks(ranks), 1)
}

// Measure implements Source.
func (s Replay) Measure(r *Runner) error {
	var rows []replayRow
	if r.Job.Rank == 0 {
		rows = s.describe(r)
	}
	rows, err := job.Broadcast(r.Job, rows)
	if err != nil {
		return err
	}
	p, err := s.plan(r, rows)
	if err != nil {
		return err
	}
	if err := r.MeasureAll(p); err != nil || r.Job.Rank != 0 {
		return err
	}
	withTotals := *r.Doc.Pattern
	withTotals.AddUp(r.Doc.Results, len(rows))
	r.Doc.Pattern = &withTotals
	return nil
}

// describe adds the file to the document, and returns its rows.
func (s Replay) describe(r *Runner) (rows []replayRow) {
	r.Doc.Pattern = results.NewPattern(s.Name, s.File.Columns)
	var routines []routine.Routine
	var types []dtype.Type
	for _, row := range s.File.Rows {
		r.Doc.Pattern.MakeRoom(row.Cells)
		rows = append(rows, newReplayRow(row))
		routines, types = append(routines, row.Routine), append(types, row.Type)
	}
	slices.Sort(routines)
	slices.Sort(types)
	r.Describe(slices.Compact(routines), slices.Compact(types))
	return rows
}

func (s Replay) plan(r *Runner, rows []replayRow) (*Plan, error) {
	fallback, err := r.defaultLayout()
	if err != nil {
		return nil, err
	}
	p := &Plan{Name: "the pattern file", OnOutOfMemory: SkipRows}
	p.Annotate = func(pt Point, row *results.Row) { s.annotate(r.Job, fallback, pt, row) }
	layouts := map[groupShape]*Layout{{}: fallback}
	for _, row := range rows {
		shape := row.shapeIn(r.Job, fallback)
		if layouts[shape] == nil {
			layouts[shape] = r.LayoutOf(shape.groups(r.Job))
		}
		layout := layouts[shape]
		if row.Routine.Rooted() && r.Options.Root >= layout.Size() {
			return nil, fault.Usage.Errorf("--root %d: line %d runs on %s", r.Options.Root, row.Line, words.Count(layout.Size(), "rank"))
		}
		call := backend.Call{Routine: row.Routine, Count: row.count(layout.Size()), Type: row.Type, Op: row.Op, Root: r.Options.Root}
		for _, pt := range r.Points(layout, call, placementsOf(row.Routine, s.Placements)...) {
			pt.line = row.Line
			if call.Count == 0 {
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

// groupShape is the ranks of a group, and the hosts that it spans or 0. The zero shape stands for the
// groups that the options ask for.
type groupShape struct{ ranks, hosts int }

func (row replayRow) shapeIn(j *job.Job, fallback *Layout) groupShape {
	switch {
	case row.Ranks == 0, row.Nodes == 0 && row.Ranks == fallback.Size():
		return groupShape{}
	case j.Size%row.Ranks != 0:
		return groupShape{ranks: j.Size}
	default:
		return groupShape{row.Ranks, min(row.Nodes, j.Hosts)}
	}
}

func (g groupShape) groups(j *job.Job) groups.Layout {
	if g.hosts > 0 {
		return j.HostOf.Spread(g.ranks, g.hosts)
	}
	return groups.Strided(j.Size, g.ranks, 1)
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
	note(results.Unaligned, pt.Routine.Blocks(pt.Size()) > 1 && pt.BlockBytes()%routine.ShareAlignment != 0)
}
