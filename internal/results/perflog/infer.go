package perflog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// nccl-tests has these two programs beside gocomm's routines.
const hypercube, allToAllV = "hypercube", "alltoallv"

// evidence is what a table shows of its collective. Logs name it only since June 2025.
type evidence struct {
	header                    *header
	reduces, opIsNone         bool
	rooted, rootIsNone        bool
	checkedOut, checkedIn     bool
	hasIn                     bool
	blocks                    int64   // the size over the bytes of the count: 0 if unknown, -1 if it varies
	lowestRatio, highestRatio float64 // of busbw to algbw
}

func (v *evidence) add(e entry, placement string, h half) {
	v.reduces, v.opIsNone, v.rooted = v.reduces || e.reduces(), v.opIsNone || e.op == "none", v.rooted || e.root >= 0
	if placement == results.InPlace {
		v.hasIn, v.checkedIn = true, v.checkedIn || h.checked
	} else {
		v.checkedOut = v.checkedOut || h.checked
	}
	if t, known := typesByName[e.dtype]; known && e.count > 0 {
		if blocks := e.bytes / t.Size() / e.count; v.blocks == 0 {
			v.blocks = blocks
		} else if v.blocks != blocks {
			v.blocks = -1
		}
	}
	if alg, bus := h.algBW, h.busBW; alg.value > alg.rounding && bus.value >= 0 {
		const margin = 1e-9
		v.lowestRatio = max(v.lowestRatio, (bus.value-bus.rounding)/(alg.value+alg.rounding)-margin)
		v.highestRatio = min(v.highestRatio, (bus.value+bus.rounding)/(alg.value-alg.rounding)+margin)
	}
}

// columnsFit reports whether the table's columns fit a routine.
// Until August 2022 each program had its own columns. Since then all have a root,
// which is -1 where there is none.
func (v evidence) columnsFit(name string) bool {
	h := cmp.Or(v.header, &header{})
	if h.untyped { // MSCCL++ has four programs, and each runs in place if it can
		r, err := routine.Parse(name)
		return err == nil && !r.Rooted() && r != routine.ReduceScatter && (r.HasInPlace() == v.hasIn || r == routine.AllReduce)
	}
	if name == hypercube {
		return !v.reduces && !v.opIsNone && !v.rooted && !h.before2021 && (v.rootIsNone || !h.op)
	}
	r, _ := routine.Parse(name)
	// In 2021, alltoall printed an error for its in-place half, and did not count it.
	inPlaceDecides := v.checkedOut && v.hasIn && (r != routine.AllToAll || v.header == nil || h.root)
	switch {
	case r.Rooted() != v.rooted, v.reduces != (r.Reduces() || r == routine.SendRecv && v.rootIsNone):
		return false
	case inPlaceDecides && v.checkedIn != r.HasInPlace(), v.rootIsNone && !v.reduces && !v.opIsNone && r == routine.SendRecv:
		return false
	case r == routine.Gather, r == routine.Scatter, r == routine.SendRecv:
		return !h.before2021
	case (r == routine.AllGather || r == routine.AllToAll) && v.header != nil && !h.root:
		return h.op == (r == routine.AllToAll)
	default:
		return true
	}
}

// ranksFor reports whether the table's numbers fit a routine on that many ranks. Given 0 ranks, it
// works them out if only one count fits.
func (v evidence) ranksFor(name string, ranks int) (found int, fits bool) {
	r, err := routine.Parse(name)
	split := err != nil || r.Blocks(2) > 1
	if split && ranks == 0 && v.blocks > 0 && v.blocks < math.MaxInt32 {
		ranks = int(v.blocks)
	}
	if v.blocks > 0 && (split && v.blocks != int64(ranks) || !split && v.blocks != 1) {
		return 0, false
	}
	allows := func(ratio float64) bool { return v.lowestRatio <= ratio && ratio <= v.highestRatio }
	switch {
	case name == allToAllV:
		return ranks, true
	case name == hypercube:
		return ranks, allows(1)
	case (r == routine.AllGather || r == routine.ReduceScatter) && !v.rootIsNone && ranks > 1 && allows(1):
		return ranks, true // until June 2020 their algbw was the busbw
	case ranks > 0, r.BusFactor(1) == 1:
		return ranks, allows(r.BusFactor(max(ranks, 1)))
	case split:
		return 0, v.lowestRatio < 1
	}
	// An allreduce's ratio is 2 - 2/n.
	lowest, highest := math.Ceil(max(2/(2-v.lowestRatio), 1)), math.Floor(2/max(2-v.highestRatio, 0))
	if lowest == highest && lowest < math.MaxInt32 {
		ranks = int(lowest)
	}
	return ranks, v.lowestRatio < 2 && lowest <= highest
}

// identify returns the routine, or "" if several fit, and the ranks of a call, or 0.
func (r *run) identify(listed int) (name string, ranks int) {
	v, source, names := r.evidence, r.doc.Source, []string{routineIn(r.program)}
	source.RoutineFrom = "log"
	if names[0] == "" {
		source.RoutineFrom = "figures"
		names = slices.DeleteFunc(programs(), func(name string) bool { return name == allToAllV || !v.columnsFit(name) })
	}
	fitting := func(v evidence, ranks int) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, fits := v.ranksFor(name, ranks); return !fits })
	}
	fits, ranks := fitting(v, listed), listed
	if len(fits) == 0 || listed == 0 {
		fits = fitting(v, 0)
		if len(fits) > 0 {
			ranks, _ = v.ranksFor(fits[0], 0)
			if slices.ContainsFunc(fits, func(name string) bool { n, _ := v.ranksFor(name, 0); return n != ranks }) {
				ranks = 0
			}
		}
	}
	if len(fits) == 0 { // a fork may count bus bandwidth in its own way
		v.lowestRatio, v.highestRatio = 0, math.Inf(1)
		fits = fitting(v, listed)
	}
	mentioned := slices.DeleteFunc(slices.Clone(fits), func(name string) bool { return !slices.Contains(r.mentioned, name) })
	switch {
	case source.RoutineFrom == "log":
		return names[0], ranks
	case len(r.rows) > 0 && len(mentioned) == 1:
		source.RoutineFrom = "log"
		return mentioned[0], ranks
	case len(r.rows) > 0 && len(fits) == 1:
		return fits[0], ranks
	}
	source.RoutineFrom, source.Fits = "", fits
	return "", ranks
}

func programs() (names []string) {
	for _, r := range routine.All() {
		names = append(names, r.String())
	}
	return append(names, hypercube, allToAllV)
}

// blocksOf returns how many ranks' shares the larger buffer of a routine holds.
func blocksOf(name string, ranks int) int64 {
	r, err := routine.Parse(name)
	if err != nil {
		return int64(ranks) // hypercube and alltoallv
	}
	return r.Blocks(ranks)
}

// routineIn finds the routine in a name such as ./build/all_reduce_perf_mpi, or returns "".
func routineIn(program string) (found string) {
	folded := words.Fold(program[strings.LastIndexAny(program, `/\`)+1:])
	for _, name := range programs() {
		if strings.Contains(folded, name) && len(name) > len(found) {
			found = name
		}
	}
	return found
}

// ParseRoutine is routine.Parse, and also knows nccl-tests' programs.
func ParseRoutine(text string) (string, error) {
	name := strings.TrimSuffix(words.Fold(text), "perf")
	if name == hypercube || name == allToAllV {
		return name, nil
	}
	r, err := routine.Parse(name)
	return r.String(), err
}

func setRoutine(doc *results.Document, name string) {
	doc.Method.Routines, doc.Source.Fits = []string{name}, nil
	r, _ := routine.Named(name)
	for i := range doc.Results {
		row := &doc.Results[i]
		row.Routine = name
		if r == routine.SendRecv {
			row.Op = nil // it prints sum, and reduces nothing
		}
		if doc.Versions.Gocomm != "" && !r.HasInPlace() {
			row.Placement = results.OutOfPlace // gocomm fills the other half with a second such measurement
		}
	}
}

// Unnamed reports whether a run has rows, and neither its text nor its numbers identify their routine.
func Unnamed(doc *results.Document) bool {
	return doc.Source != nil && len(doc.Results) > 0 && doc.Results[0].Routine == ""
}

// Name gives an Unnamed run the first of the routines that its numbers allow, and returns its index.
func Name(doc *results.Document, routines []string) (int, error) {
	fits := doc.Source.Fits
	i := slices.IndexFunc(routines, func(name string) bool { return len(fits) == 0 || slices.Contains(fits, name) })
	run, choice := fmt.Sprintf("the run on line %d", doc.Source.Line), strings.Join(fits, " or ")
	switch {
	case i >= 0:
		doc.Source.RoutineFrom = "option"
		setRoutine(doc, routines[i])
		return i, nil
	case len(routines) > 0:
		return i, fmt.Errorf("%s cannot be --routine %s: its numbers fit %s", run, strings.Join(routines, ","), choice)
	default:
		return i, fmt.Errorf("%s does not name its collective, and its numbers fit %s; give --routine", run, cmp.Or(choice, "none"))
	}
}
