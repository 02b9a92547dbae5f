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

// mostReplayedPoints lets the longest file run in both placements.
const mostReplayedPoints = 2_000_000

// replay is a pattern file being measured.
type replay struct {
	file *pattern.File // on rank 0
	rows []wanted
	// teams remembers where rows of each number of ranks and hosts run. The zero key has the flags' groups.
	teams map[[2]int]*team
}

// wanted is what every rank must know of a row. The names are short because a million may be sent.
type wanted struct {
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

func want(row pattern.Row) wanted {
	w := wanted{Line: row.Line, Routine: row.Routine, Type: row.Type, Op: row.Op, Ranks: row.Ranks, Nodes: row.Nodes}
	switch {
	case !row.HasCount:
		w.Elements = row.Bytes / row.Type.Size()
	case row.Ranks > 0:
		w.Elements = row.Count * row.Routine.Blocks(row.Ranks)
	default:
		w.Elements, w.PerCall = row.Count, true
	}
	return w
}

// count returns the count argument on so many ranks. A row that sent something still does.
func (w wanted) count(ranks int) int64 {
	if w.PerCall || w.Elements == 0 {
		return w.Elements
	}
	return max(w.Elements/w.Routine.Blocks(ranks), 1)
}

// Replay is Run for the rows of a pattern file, which only rank 0 passes.
func Replay(j *job.Job, config Config, name string, file *pattern.File, recorder Recorder) error {
	return run(j, config, recorder, func(r *runner) (err error) {
		r.replay = &replay{file: file, teams: map[[2]int]*team{}}
		if file != nil {
			r.describePattern(name, file)
			for _, row := range file.Rows {
				r.replay.rows = append(r.replay.rows, want(row))
			}
		}
		if r.replay.rows, err = job.Broadcast(j, r.replay.rows); err != nil {
			return err
		}
		if err := r.planReplay(); err != nil {
			return err
		}
		if err := r.runPlans(r.measureAll); err != nil {
			return err
		}
		recorder.Amend(func(doc *results.Document) { doc.Pattern.AddUp(doc.Results, len(file.Rows)) })
		return nil
	})
}

func (r *runner) describePattern(name string, file *pattern.File) {
	r.doc.Pattern = results.NewPattern(name, file.Columns)
	var routines []routine.Routine
	var types []dtype.Type
	for _, row := range file.Rows {
		r.doc.Pattern.MakeRoom(row.Cells)
		routines, types = append(routines, row.Routine), append(types, row.Type)
	}
	slices.Sort(routines)
	slices.Sort(types)
	r.doc.Method.Routines, r.doc.Method.DTypes = words.Names(slices.Compact(routines)), words.Names(slices.Compact(types))
	if r.doc.Method.Root = nil; slices.ContainsFunc(routines, routine.Routine.Rooted) {
		r.doc.Method.Root = &r.config.Root
	}
}

// planReplay makes one plan, so that the rows come out in the file's order.
func (r *runner) planReplay() error {
	chosen, err := r.chosenTeam()
	if err != nil {
		return err
	}
	r.replay.teams[[2]int{}] = chosen
	p := &plan{name: "the pattern file"}
	for i := range r.replay.rows {
		w := &r.replay.rows[i]
		t, err := r.teamForRow(w)
		if err != nil {
			return err
		}
		if w.Routine.Rooted() && r.config.Root >= t.size() {
			return fault.Usage.Errorf("--root %d: line %d runs on %s", r.config.Root, w.Line, words.Count(t.size(), "rank"))
		}
		call := backend.Call{Routine: w.Routine, Count: w.count(t.size()), Type: w.Type, Op: w.Op}
		for _, pt := range r.config.variants(call, r.stagesFor(t, w.Routine)) {
			if pt.line = w.Line; call.Count == 0 {
				p.omit(pt, 0, fault.Usage, "a row of no elements sends nothing")
			} else {
				p.points = append(p.points, pt)
			}
		}
		if len(p.points) > mostReplayedPoints {
			return fault.Usage.Errorf("the replay has over %d points, counting every placement, algorithm and protocol", mostReplayedPoints)
		}
		r.job.Watchdog.Beat()
	}
	r.plans = []*plan{p}
	return nil
}

func (r *runner) teamForRow(w *wanted) (t *team, err error) {
	size, hosts := w.Ranks, min(w.Nodes, r.job.Hosts)
	if size == 0 || w.Nodes == 0 && size == r.replay.teams[[2]int{}].size() {
		size, hosts = 0, 0
	} else if r.job.Size%size != 0 {
		size, hosts = r.job.Size, 0
	}
	key := [2]int{size, hosts}
	if r.replay.teams[key] == nil {
		layout := groups.Strided(r.job.Size, size, 1)
		if hosts > 0 {
			layout = r.job.HostOf.Spread(size, hosts)
		}
		r.replay.teams[key], err = r.teamOf(layout)
	}
	return r.replay.teams[key], err
}

// echo adds the file's own row to a result, and marks how the replay differs from the job.
func (r *runner) echo(pt point, row *results.Row) {
	rows := r.replay.file.Rows
	i, _ := slices.BinarySearchFunc(rows, pt.line, func(row pattern.Row, line int) int { return cmp.Compare(row.Line, line) })
	source := rows[i]
	row.Pattern = &results.PatternRow{Line: source.Line, Cells: source.Cells, Calls: source.Calls}
	if source.Calls != nil {
		row.Pattern.Total = results.Some(float64(*source.Calls) * row.Time)
	}
	mark := func(note results.Note, applies bool) {
		if applies {
			row.Notes = append(row.Notes, note)
		}
	}
	asLogged, userPlaced := source.Ranks == pt.size(), pt.team == r.replay.teams[[2]int{}] && pt.size() < r.job.Size
	mark(results.WholeJob, !asLogged && pt.size() == r.job.Size)
	mark(results.PlacementAssumed, asLogged && source.Nodes == 0 && r.job.Hosts > 1 && pt.size() > 1 && !userPlaced)
	mark(results.OtherHosts, asLogged && source.Nodes > 0 && (pt.fewestHosts != source.Nodes || pt.mostHosts != source.Nodes))
	mark(results.DefaultsAssumed, source.Assumed)
	mark(results.Unaligned, pt.Routine.Blocks(pt.size()) > 1 && pt.BlockBytes()%routine.ShareAlignment != 0)
}
