package perflog

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gocomm/bw"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

// OSU's headings can have several words, and then end with a unit.
var mpiHeading = regexp.MustCompile(`(?:(?:Avg|Min|Max|Pure|Coll\.|P\d+ Tail|Transmit)\s+)?\S+(?:\s+\([^)]*\))?`)

// The headings of each value, without their spaces.
var (
	timeHeadings      = []string{"AvgLatency(us)", "Latency(us)", "PureComm.(us)", "t_avg[usec]", "t[usec]", "t_pure[usec]"}
	minHeadings       = []string{"MinLatency(us)", "t_min[usec]"}
	maxHeadings       = []string{"MaxLatency(us)", "t_max[usec]"}
	bandwidthHeadings = []string{"Bandwidth(MB/s)", "MB/s", "Mbytes/sec"}
	callsHeadings     = []string{"Iterations", "#repetitions"}
)

func mpiColumns(header string) []string {
	const maxColumns = 64
	columns := mpiHeading.FindAllString(header, maxColumns)
	for i := range columns {
		columns[i] = withoutSpaces(columns[i])
	}
	return columns
}

// readMPIRow reports whether the line starts with a size. One that lacks a value is counted as unread.
func (t *reader) readMPIRow(fields []string) bool {
	r := t.run
	cells := r.mpi.cells(fields)
	if len(r.mpi.columns) == 0 || len(cells) == 0 {
		return false
	}
	bytes, isSize := sizeIn(cells[0])
	if !isSize || len(cells) > 1 && !isCell(cells[1]) && !imbSkipped(cells) {
		return false
	}
	t.keep(&t.rows)
	if slices.Contains(cells, "Fail") { // whatever else the row has lost
		r.doc.Source.OutOfBounds = results.Some[int64](1)
	}
	if row, ok := r.mpi.row(bytes, cells); ok {
		r.doc.Results = append(r.doc.Results, row)
	} else {
		r.unread(t.line)
	}
	return true
}

func imbSkipped(cells []string) bool {
	return strings.HasPrefix(cells[1], "time-out") || strings.HasPrefix(cells[1], "out-of-mem") || strings.HasPrefix(cells[1], "int-overflow")
}

// cells returns a line's fields after the prefix, which may differ from the header's in its digits.
func (table *mpiTable) cells(fields []string) []string {
	n := len(table.prefix)
	if len(fields) < n || !slices.EqualFunc(fields[:n], table.prefix, func(a, b string) bool { return withoutDigits(a) == withoutDigits(b) }) {
		return nil
	}
	return fields[n:]
}

func withoutDigits(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
}

func (table *mpiTable) row(bytes int64, cells []string) (row results.Row, ok bool) {
	if len(cells) != len(table.columns) {
		return row, false
	}
	cell := func(headings ...string) string {
		if i := slices.IndexFunc(table.columns, func(name string) bool { return slices.Contains(headings, name) }); i >= 0 {
			return cells[i]
		}
		return ""
	}
	// Each has decimals, unless the line was cut.
	value := func(headings ...string) float64 {
		if !strings.Contains(cell(headings...), ".") {
			return math.NaN()
		}
		return parsePrinted(cell(headings...)).value
	}
	row = results.Row{
		Routine: table.name, DType: table.dtype, Placement: results.OutOfPlace, Bytes: bytes,
		Time: value(timeHeadings...), Timer: results.HostTimer, Statistic: results.Mean,
	}
	if cell(timeHeadings...) == "" {
		row.Time = float64(bytes) / value(bandwidthHeadings...)
	}
	if fastest, slowest := value(minHeadings...), value(maxHeadings...); fastest <= slowest {
		row.TimeMin, row.TimeMax = fastest, slowest
	}
	row.Calls, _ = whole(cell(callsHeadings...))
	// Neither program counts the wrong elements.
	switch validation, defects := cell("Validation"), cell("defects"); {
	case validation == "Pass", defects != "" && parsePrinted(defects).value == 0:
		row.Wrong = new(int64)
	case validation != "", defects != "":
		row.Wrong = results.Some[int64](1)
	}
	return row, row.Time >= 0 && row.Time <= maxNumber
}

func (r *run) finishMPI() results.Document {
	doc := &r.doc
	doc.Method.Routines = []string{r.mpi.name}
	doc.Complete = doc.Complete && doc.Error == "" && doc.Source.Unread == 0 && len(doc.Results) > 0
	if doc.Results == nil {
		doc.Results = []results.Row{}
	}
	if doc.Source.OutOfBounds != nil { // the launcher's report of the exit is not the cause
		doc.Error, doc.Complete = "wrong data: validation failed", false
	}
	doc.Source.RoutineFrom = "log"
	r.addWarnings()
	SetRanks(doc, r.mpi.ranks)
	return *doc
}

// SetRanks gives a number of ranks, or 0, to the rows that have none, and works out the bandwidths that follow from it.
func SetRanks(doc *results.Document, ranks int) {
	perRank := doc.Source != nil && doc.Source.PerRank
	if doc.Ranks == 0 {
		doc.Ranks = ranks
	}
	for i := range doc.Results {
		row := &doc.Results[i]
		if row.GroupSize != 0 || perRank && ranks == 0 {
			continue
		}
		row.GroupSize = ranks
		r, err := routine.Parse(row.Routine)
		if t, known := typesByName[row.DType]; known && row.Count == 0 && (perRank || err == nil && r.Blocks(2) == 1) {
			row.Count = row.Bytes / t.Size()
		}
		if perRank {
			row.Bytes = int64(min(float64(row.Bytes)*float64(ranks), maxNumber))
		}
		if row.AlgBW == nil && row.Time > 0 {
			row.AlgBW = results.Some(bw.Algorithm(row.Bytes, row.Time))
		}
		if row.BusBW == nil && row.AlgBW != nil && err == nil && (ranks > 0 || r.BusFactor(1) == 1) {
			row.BusBW = results.Some(*row.AlgBW * r.BusFactor(max(ranks, 1)))
		}
	}
	if perRank && ranks > 0 {
		doc.Source.PerRank = false
	}
}
