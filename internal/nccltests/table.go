package nccltests

import (
	"fmt"
	"slices"
	"time"

	"gocomm/internal/bench"
	"gocomm/internal/coll/routine"
	"gocomm/internal/gate"
	"gocomm/internal/results"
)

// endlessLines is how many of an endless run's latest lines are kept for the JSON.
const endlessLines = 1000

// Table is nccl-tests' text, as the results.Format of one run of a sweep. Each routine gets a header and
// a footer of its own. It keeps its own totals, so the document need not keep its rows.
type Table struct {
	Config Config

	// These are empty unless gocomm was called by one of nccl-tests' names.
	Program       string
	Threads, GPUs int
	ParallelInit  bool
	// MinBusBW is NCCL_TESTS_MIN_BW, or nil.
	MinBusBW *float64
	JSONName string
	// Ignored says what of the command line has no effect, here as in nccl-tests.
	Ignored []string

	// These are for the header, and are set once the job has started.
	processes       []process
	reducedMaxBytes int64
	// skipped is why the program measures nothing.
	skipped string

	// These are for the next row, with -C and -I.
	cpuTime    float64
	iterations *iterations
	// summary is for the next row too, and comes before it.
	summary []byte
	// memory is nil without -M.
	memory *memoryUse

	routine routine.Routine
	begun   bool
	waiting []line // for their second halves
	kept    []line // for the JSON
	totals
}

// SweepTable returns the table for one of gocomm's own sweeps, and the source to run in its place.
func SweepTable(options bench.Options, sweep bench.Sweep) (*Table, bench.Source) {
	t := &Table{Config: Config{Options: options, Sweep: sweep}}
	return t, tableSweep{sweep, t}
}

type tableSweep struct {
	bench.Sweep
	table *Table
}

func (s tableSweep) Measure(r *bench.Runner) error {
	if err := s.table.gatherProcesses(r.Job); err != nil {
		return err
	}
	return s.Sweep.Measure(r)
}

type totals struct {
	busBW                float64
	halves, failedChecks int
	cutShort             bool
}

func (t totals) meanBusBW() float64 { return t.busBW / float64(max(t.halves, 1)) }

// Head leaves the header of a sweep of several routines to the first row, since one may be skipped.
func (t *Table) Head(doc *results.Document) []byte {
	if len(t.Config.Sweep.Routines) > 1 {
		return nil
	}
	return t.begin(doc, t.Config.Sweep.Routines[0])
}

func (t *Table) begin(doc *results.Document, r routine.Routine) (text []byte) {
	if t.begun {
		text = t.footer()
	}
	t.routine, t.begun, t.totals = r, true, totals{}
	return append(text, t.header(doc)...)
}

// Row returns a line once it has both halves.
func (t *Table) Row(doc *results.Document, row results.Row) (text []byte) {
	if r, _ := routine.Named(row.Routine); !t.begun || r != t.routine {
		text = t.begin(doc, r)
	}
	text = append(text, t.summary...)
	l, h := newLine(t.routine, row), newHalf(t.routine, row)
	h.iterations = t.iterations
	if t.Config.CPUTime {
		h.Time, h.CPUTime = nil, results.Some(t.cpuTime)
	}
	t.totals = totals{t.busBW + h.BusBW, t.halves + 1, t.failedChecks + row.WrongRanks, doc.CutShort}
	switch i := slices.IndexFunc(t.waiting, func(w line) bool { w.OutOfPlace = nil; return w == l }); {
	case i >= 0:
		l.OutOfPlace, l.InPlace = t.waiting[i].OutOfPlace, h
		t.waiting = slices.Delete(t.waiting, i, i+1)
		if row.Placement == results.OutOfPlace && row.WrongRanks == 0 { // nothing was checked in place
			h.Wrong = nil
		}
	case row.Placement == results.InPlace:
		l.InPlace = h
	default:
		l.OutOfPlace = h
		if t.Config.Sweep.Paired {
			t.waiting = append(t.waiting, l)
			return text
		}
	}
	t.keep(l)
	if l.tuning != "" && (t.Config.Algos != nil || t.Config.Protos != nil) {
		text = fmt.Appendf(text, "# gocomm: with%s\n", l.tuning)
	}
	text = append(text, l.String()...)
	if t.Config.Timestamps {
		text = fmt.Appendf(text, "%21s", time.Now().Format(time.DateTime))
	}
	return append(text, '\n')
}

func (t *Table) keep(l line) {
	if t.JSONName == "" {
		return
	}
	l.Iters = t.Config.Iters
	if t.Config.PerIteration {
		l.OutOfPlaceIterations, l.InPlaceIterations = l.OutOfPlace.iterations, l.InPlace.iterations
	}
	t.kept = append(t.kept, l)
	if t.Config.Cycles == 0 && len(t.kept) > endlessLines {
		t.kept = t.kept[1:]
	}
}

// Tail gives a run that failed or is incomplete no footer, which readers would take for a pass.
func (t *Table) Tail(doc *results.Document) ([]byte, error) {
	switch {
	case !t.begun, !doc.Complete && doc.Error != "" && !doc.CutShort:
		return nil, nil
	case !doc.Complete:
		return []byte(results.Comment(results.IncompleteComment)), nil
	default:
		return t.footer(), nil
	}
}

func (t *Table) footer() []byte {
	if t.cutShort {
		return []byte(results.Comment(results.IncompleteComment))
	}
	okOrFailed := map[bool]string{true: "OK", false: "FAILED"}
	var speed string
	if t.MinBusBW != nil {
		speed = okOrFailed[t.Speed().Passed()]
	}
	return fmt.Appendf(nil, "# Out of bounds values : %d %s\n# Avg bus bandwidth    : %.6g %s\n#\n# Collective test concluded: %s\n%s#\n\n",
		t.failedChecks, okOrFailed[gate.Data(t.failedChecks).Passed()], t.meanBusBW(), speed, t.program(), t.memory)
}

// Speed holds the rows so far to MinBusBW.
func (t *Table) Speed() gate.Decision { return gate.MeanBusBW(t.meanBusBW(), t.MinBusBW) }

// Ignore adds to Ignored.
func (t *Table) Ignore(format string, args ...any) {
	t.Ignored = append(t.Ignored, fmt.Sprintf(format, args...))
}
