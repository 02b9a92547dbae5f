// Package perflog reads what other benchmarks write: the text and JSON of nccl-tests, of RCCL's fork of
// it and of MSCCL++, and the text of the OSU and Intel MPI benchmarks.
// Its errors leave naming the file to the caller.
package perflog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// run collects one program's output, from text or JSON.
type run struct {
	doc     results.Document
	program string
	// mentioned are the routines that the text before the run names, as a command line does.
	mentioned   []string
	listedRanks map[int]listedRank // by rank
	batch       int64              // calls
	evidence    evidence
	rows        []*measured

	firstUnread int // line
	cpuTime     bool
	algo, proto *string // of the rows to come

	// The rest is for text alone.
	stage        stage
	prefix       string
	overlaps     *run // the last that started, with the same prefix, while this one was writing
	hostsUnknown bool
	halves       int   // the most in a row
	halfRows     []int // lines
	mpi          *mpiTable
}

const rcclTests, mscclppTest = "rccl-tests", "mscclpp-test"

// listedRank is one line of the list of ranks.
type listedRank struct {
	results.Device
	group int
}

// entry is a line of the table.
type entry struct {
	bytes, count int64
	dtype, op    string
	root         int // -1 for none
}

// placements are in the order of the table.
var placements = [...]string{results.OutOfPlace, results.InPlace}

// half is an entry's numbers for one placement.
type half struct {
	time, algBW, busBW printed
	wrong              *int64
	checked            bool
	absent             bool // gocomm prints N/A for a placement that it did not measure
}

// measured becomes a results.Row at the end, since a Row is too large to copy as a slice grows.
type measured struct {
	entry
	half
	placement   string
	algo, proto *string
	order       int // in the file
}

// printed is a printed number, and how far rounding may have moved it. NaN stands for none.
type printed struct{ value, rounding float64 }

func (f *printed) known() *float64 {
	if math.IsNaN(f.value) {
		return nil
	}
	return &f.value
}

func newRun(line int) *run {
	return &run{
		listedRanks: map[int]listedRank{}, evidence: evidence{highestRatio: math.Inf(1)},
		doc: results.Document{
			Schema: results.Schema, Kind: "report", Backend: "nccl", Source: &results.Source{Line: line},
			Hosts: []results.Host{}, Devices: []results.Device{}, Warnings: []string{}, Skipped: []results.Skipped{},
		},
	}
}

// add reports whether the half has a time.
func (r *run) add(e entry, placement string, h half, order int) bool {
	if r.cpuTime { // -C prints the time to enqueue the call, so the call's own is in the bandwidth alone
		const threeDigits = 200
		if !(h.algBW.value >= threeDigits*h.algBW.rounding) || h.algBW.value == 0 {
			return false
		}
		h.time.value = float64(e.bytes) / h.algBW.value / 1e3
	}
	if !(h.time.value >= 0 && h.time.value <= maxNumber) {
		return false
	}
	r.rows = append(r.rows, &measured{e, h, placement, r.algo, r.proto, order})
	return true
}

func (m *measured) row() results.Row {
	row := results.Row{
		DType: m.dtype, Placement: m.placement, Algo: m.algo, Proto: m.proto, Bytes: m.bytes, Count: m.count,
		Time: m.time.value, AlgBW: m.algBW.known(), BusBW: m.busBW.known(), Wrong: m.wrong,
	}
	if m.reduces() {
		row.Op = &m.op
	}
	if m.root >= 0 {
		row.Root = &m.root
	}
	return row
}

func (e entry) reduces() bool { return e.op != "" && e.op != "none" }

func (r *run) unread(line int) {
	r.doc.Source.Unread++
	r.firstUnread = cmp.Or(r.firstUnread, line)
}

func (r *run) setMethod(warmup, iters, aggregated, check, graph int64) {
	m := &r.doc.Method
	m.Timer, m.Warmup, m.Check, m.GraphLaunches = results.HostTimer, warmup, check != 0, graph
	if iters > 0 { // gocomm prints 0 where it chooses
		m.Iters = &iters
	}
	r.batch = iters * max(aggregated, 1) * max(graph, 1)
}

// started is false for a stray footer, or a list of ranks alone.
func (r *run) started() bool {
	if r.mpi != nil {
		return !strings.Contains(r.mpi.name, "barrier") // which has no sizes
	}
	named := r.stage <= nameStage && r.stage > 0
	return named || len(r.rows) > 0 || r.evidence.header != nil || r.doc.Method.Timer != "" || r.doc.Error != ""
}

// finish completes the document, once all of the run has been read.
func (r *run) finish() results.Document {
	if r.mpi != nil {
		return r.finishMPI()
	}
	doc := &r.doc
	if r.halves == 2 { // else the program prints one placement only
		for _, line := range r.halfRows {
			r.unread(line)
		}
	}
	for _, m := range r.rows {
		r.evidence.add(m.entry, m.placement, m.half)
	}
	ranks, nodes := r.placeRanks()
	if r.hostsUnknown {
		doc.Hosts = []results.Host{}
		for i := range doc.Devices {
			doc.Devices[i].Host = ""
		}
	}
	routine, found := r.identify(ranks)
	if found != ranks { // the list of ranks is missing, or a part of it
		ranks, nodes, doc.Ranks, doc.Nodes = found, 0, found, 0
	}
	setting := func(name string) *string {
		if value := doc.NCCLSettings[name]; value != "" {
			return &value
		}
		return nil
	}
	statistic := results.Mean
	if doc.Method.Timer != "" && doc.Method.Iters == nil {
		statistic = results.Median
	}
	if doc.Backend != "nccl" {
		doc.Devices = []results.Device{}
	}
	algo, proto, dtypes := setting("NCCL_ALGO"), setting("NCCL_PROTO"), map[string]bool{}
	doc.Results = make([]results.Row, len(r.rows))
	for i, m := range r.rows {
		row := &doc.Results[i]
		*row = m.row()
		row.GroupSize, row.GroupNodes, row.Algo, row.Proto = ranks, nodes, cmp.Or(row.Algo, algo), cmp.Or(row.Proto, proto)
		row.Timer, row.Statistic, row.Calls = cmp.Or(doc.Method.Timer, results.HostTimer), statistic, r.batch
		dtypes[row.DType] = true
	}
	doc.Method.DTypes = slices.Sorted(maps.Keys(dtypes))
	if routine != "" {
		setRoutine(doc, routine)
	}
	r.addWarnings()
	return *doc
}

// placeRanks lists the devices and hosts, and returns the size of the first rank's group. With
// NCCL_TESTS_SPLIT, that is not the job's.
func (r *run) placeRanks() (ranks, nodes int) {
	if len(r.listedRanks) == 0 {
		return r.doc.Ranks, r.doc.Nodes
	}
	doc, order := &r.doc, slices.Sorted(maps.Keys(r.listedRanks))
	hostIndex, groups, groupHosts := map[string]int{}, map[int]bool{}, map[string]bool{}
	for _, rank := range order {
		s := r.listedRanks[rank]
		if _, seen := hostIndex[s.Host]; !seen {
			hostIndex[s.Host] = len(doc.Hosts)
			doc.Hosts = append(doc.Hosts, results.Host{Name: s.Host})
		}
		host := &doc.Hosts[hostIndex[s.Host]]
		host.Ranks = append(host.Ranks, rank)
		doc.Devices = append(doc.Devices, s.Device)
		doc.Ranks = rank + 1
		groups[s.group] = true
		if s.group == r.listedRanks[order[0]].group {
			ranks, groupHosts[s.Host] = ranks+1, true
		}
	}
	if len(order) < doc.Ranks {
		return doc.Ranks, 0
	}
	doc.Nodes = len(doc.Hosts)
	if len(groups) > 1 {
		doc.Method.Groups = &results.Grouping{Count: len(groups), Size: ranks, Nodes: len(groupHosts)}
	}
	return ranks, len(groupHosts)
}

func (r *run) addWarning(format string, args ...any) {
	r.doc.Warnings = append(r.doc.Warnings, words.PrintableLines(fmt.Sprintf(format, args...)))
}

func (r *run) addWarnings() {
	doc, source, addWarning := &r.doc, r.doc.Source, r.addWarning
	if source.Unread > 0 {
		addWarning("warning: %s could not be read in full, the first on line %d", words.Count(source.Unread, "row"), r.firstUnread)
	}
	if r.cpuTime {
		addWarning("note: the run on line %d printed CPU time (-C), so its times are worked out from algbw", source.Line)
	}
	switch {
	case doc.Error != "":
		addWarning("warning: the run on line %d failed: %s", source.Line, doc.Error)
	case !doc.Complete && r.mpi != nil:
		addWarning("warning: the run on line %d did not finish", source.Line)
	case !doc.Complete:
		addWarning("warning: the run on line %d has no footer, so it crashed or was cut short", source.Line)
	case source.OutOfBounds != nil && *source.OutOfBounds > 0:
		doc.Error = "wrong data: " + words.Count(int(*source.OutOfBounds), "check") + " failed"
		addWarning("warning: the run on line %d had %s", source.Line, doc.Error)
	case slices.ContainsFunc(doc.Results, results.Row.IsWrong):
		doc.Error = "wrong data"
		addWarning("warning: the run on line %d had %s", source.Line, doc.Error)
	}
}

// ncclVersion formats a code such as 22807, or 2708 from before 2.9.
func ncclVersion(code int64) string {
	switch {
	case code <= 0:
		return ""
	case code < 10000:
		return fmt.Sprintf("%d.%d.%d", code/1000, code%1000/100, code%100)
	default:
		return fmt.Sprintf("%d.%d.%d", code/10000, code%10000/100, code%100)
	}
}

// madeByGocomm records that the output is gocomm's, in nccl-tests' format.
func (r *run) madeByGocomm(version, backend string) {
	r.doc.Versions.Gocomm, r.doc.Versions.NCCLTests, r.doc.Backend = version, "", cmp.Or(backend, r.doc.Backend)
}

func (r *run) setSetting(used *usage, variable, value string) {
	if r.doc.NCCLSettings == nil {
		r.doc.NCCLSettings = map[string]string{}
	}
	if old, isSet := r.doc.NCCLSettings[variable]; strings.HasPrefix(variable, "NCCL_") && (!isSet || old != value) {
		used.keep(&used.settings)
		r.doc.NCCLSettings[variable] = value
	}
}
