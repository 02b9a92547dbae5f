package perflog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/coll/algo"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/results"
)

// header is the table's columns. After size, count and type there may be a reduction and a root, and
// then comes a half for each placement: time, algbw, busbw, the errors, and whatever options add.
type header struct {
	op, root     bool
	halves       int
	width        int // of a half
	errorAt      int
	countsErrors bool // before August 2022 the column was the largest difference
	milliseconds bool // before March 2019
	before2021   bool
	cpuTime      bool
	inPlaceFirst bool
	untyped      bool // MSCCL++ has no type column, and prints one half only
	tuning       bool // RCCL can end a row with the algorithm and protocol
}

func parseHeader(line string, fields []string) (h header, ok bool) {
	start := slices.Index(fields, "type")
	if start < 0 {
		return untypedHeader(fields)
	}
	if start < 2 {
		return h, false
	}
	names, isTime := fields[start+1:], func(name string) bool { return name == "time" || name == "cputime" }
	first := slices.IndexFunc(names, isTime)
	if first < 0 || len(names) < first+4 || names[first+1] != "algbw" || names[first+2] != "busbw" {
		return h, false
	}
	h = header{
		op: slices.Contains(names[:first], "redop") || slices.Contains(names[:first], "op"), root: slices.Contains(names[:first], "root"),
		halves: 2, milliseconds: fields[start-1] == "N", cpuTime: names[first] == "cputime",
	}
	h.before2021 = h.milliseconds || strings.Contains(line, "count    type") // bfloat16 widened the column
	h.tuning = slices.Contains(names, "algo") && slices.Contains(names, "proto")
	names = names[first:]
	h.errorAt = slices.IndexFunc(names, func(name string) bool { return name == "res" || name == "error" || strings.HasSuffix(name, "wrong") })
	h.width = slices.IndexFunc(names[1:], isTime) + 1
	if h.width == 0 {
		h.halves, h.width = 1, h.errorAt+1
	}
	if h.errorAt < 3 || h.errorAt >= h.width {
		return h, false
	}
	h.countsErrors = strings.HasSuffix(names[h.errorAt], "wrong")
	return h, true
}

func untypedHeader(fields []string) (h header, ok bool) {
	ok = strings.Contains(strings.Join(fields, " "), "size count time algbw busbw #wrong")
	return header{untyped: true, halves: 1, width: 4, errorAt: 3, countsErrors: true}, ok
}

// guessHeader is for a row that was pasted without one.
func guessHeader(cells []string) header {
	h := header{halves: 2, width: 4, errorAt: 3, countsErrors: true}
	if len(cells) > 0 && (cells[0] == "-1" || isDigits(cells[0]) && (len(cells) < 4 || cells[1] == unchecked || !isErrorCell(cells[3]))) {
		h.root, cells = true, cells[1:]
	}
	if len(cells) >= 16 {
		h.width = 8 // with -I
	}
	if len(cells) >= 4 {
		_, decimals, _ := strings.Cut(cells[0], ".")
		h.milliseconds = len(decimals) == 3 && !isDigits(cells[3]) && !strings.Contains(decimals, "e")
	}
	return h
}

// partialRow is a row being read. nccl-tests prints it in three pieces, between which anything can come.
type partialRow struct {
	entry
	line   int
	header *header // nil if none has been seen
	cells  []string

	algo, proto *string
}

// placement returns that of the row's first or second half.
func (d *partialRow) placement(half int) string {
	if d.layout().inPlaceFirst {
		half = 1 - half
	}
	return placements[half]
}

// readTuning finds a protocol in a piece of the row, and the algorithm before it.
func (d *partialRow) readTuning(fields []string) {
	if d.header == nil || !d.header.tuning {
		return
	}
	for i := 1; i < len(fields); i++ {
		if proto := algo.Find(algo.Protocols, fields[i]); proto != "" && fields[i-1] != unchecked {
			d.algo, d.proto = results.Some(cmp.Or(algo.Find(algo.Algorithms, fields[i-1]), fields[i-1])), &proto
		}
	}
}

func (d *partialRow) layout() header {
	if d.header != nil {
		return *d.header
	}
	return guessHeader(d.cells)
}

// cellsAfterRoot returns the number of cells after the root, or -1 while the root is missing.
func (d *partialRow) cellsAfterRoot() int {
	if d.layout().root {
		return len(d.cells) - 1
	}
	return len(d.cells)
}

func (d *partialRow) full() bool {
	h := d.layout()
	return d.cellsAfterRoot() >= h.halves*h.width
}

func (d *partialRow) betweenPieces() bool {
	return d.cellsAfterRoot() >= 0 && d.cellsAfterRoot()%d.layout().width == 0
}

// take adds the cells that fields start with, and returns the fields after whatever interrupts them.
func (d *partialRow) take(fields []string, cutNCCLPrefix func(string) string) []string {
	for i, field := range fields {
		if d.header != nil && d.full() {
			return nil
		}
		field = strings.TrimSuffix(field, "*") // RCCL stars a large error
		if isCell(field) {
			d.cells = append(d.cells, field)
			continue
		}
		if own := cutNCCLPrefix(field); cellLength(own) > 0 && !d.full() {
			d.cells = append(d.cells, own[:cellLength(own)])
			if !d.betweenPieces() {
				d.cells = d.cells[:len(d.cells)-1]
			}
		}
		return fields[i+1:]
	}
	return nil
}

// halfIn returns where a half starts in fields, or -1.
func halfIn(fields []string) int {
	for i := 0; i+3 < len(fields); i++ {
		last := fields[i+3]
		if isCell(fields[i]) && isBandwidth(fields[i+1]) && isBandwidth(fields[i+2]) && isErrorCell(last[:cellLength(last)]) {
			return i
		}
	}
	return -1
}

// halves returns those that are whole, up to the first that is not.
func (d *partialRow) halves() (halves []half) {
	h, cells := d.layout(), d.cells
	d.root = -1
	if h.root && len(cells) > 0 {
		root, err := strconv.ParseInt(cells[0], 10, 32)
		if err != nil {
			return nil
		}
		d.root, cells = int(root), cells[1:]
	}
	for ; len(halves) < h.halves && len(cells) > h.errorAt; cells = cells[min(h.width, len(cells)):] {
		errors := cells[h.errorAt]
		if slices.Equal(cells[:3], []string{unchecked, unchecked, unchecked}) {
			halves = append(halves, half{absent: true})
			continue
		}
		if !isBandwidth(cells[1]) || !isBandwidth(cells[2]) || !isErrorCell(errors) {
			break
		}
		time := cells[0]
		if h.milliseconds {
			time += "e+3"
		}
		next := half{time: parsePrinted(time), algBW: parsePrinted(cells[1]), busBW: parsePrinted(cells[2]), checked: errors != unchecked}
		const firstWithExponent = 1e6
		if n := parsePrinted(errors).value; h.countsErrors && (isDigits(errors) && n >= 0 || n >= firstWithExponent) {
			next.wrong = results.Some(int64(n))
		}
		halves = append(halves, next)
	}
	return halves
}

// untypedRow reads a row of MSCCL++, whose elements are int32. Without validation it has no #wrong, and
// an out-of-place row leaves the in-place half blank.
func untypedRow(line string, fields []string, h header) (d partialRow, ok bool) {
	const blankHalf = 33
	if n := len(fields); n > 0 && isBandwidth(fields[n-1]) && !isDigits(fields[n-1]) {
		fields = append(fields, unchecked)
	}
	if len(fields) < 2+h.width {
		return d, false
	}
	fields = fields[len(fields)-2-h.width:]
	bytes, isSize := sizeIn(fields[0])
	count, isCount := whole(fields[1])
	h.inPlaceFirst = !strings.Contains(line, fields[1]+strings.Repeat(" ", blankHalf))
	d = partialRow{entry: entry{bytes: bytes, count: count, dtype: dtype.Int32.String()}, header: &h, cells: fields[2:]}
	return d, isSize && isCount && halfIn(d.cells) == 0
}

// sizeIn reads a size that a prefix may be glued to.
func sizeIn(field string) (int64, bool) { return whole(field[strings.LastIndexAny(field, ":>]#")+1:]) }

// startRow finds a size, a count and a type, behind any prefix, and returns the fields after them.
func startRow(fields []string, h *header, cutNCCLPrefix func(string) string) (d partialRow, rest []string, ok bool) {
	for i := 0; i+2 < len(fields); i++ {
		count, isCount := whole(fields[i+1])
		if !isCount {
			continue
		}
		bytes, isSize := sizeIn(fields[i])
		name := fields[i+2]
		if _, known := typesByName[name]; !known && (h == nil || !isWord(name)) {
			name = longestPrefix(cutNCCLPrefix(name), func(prefix string) bool { _, known := typesByName[prefix]; return known })
			isSize = isSize && strings.ContainsAny(fields[i+2], ":[")
		}
		if !isSize || name == "" {
			continue
		}
		d, rest = partialRow{entry: entry{bytes: bytes, count: count, dtype: typeName(name)}, header: h}, fields[i+3:]
		if name == fields[i+2] && len(rest) > 0 && !isCell(rest[0]) {
			op := longestPrefix(cutNCCLPrefix(rest[0]), func(prefix string) bool { return slices.Contains(opNames, prefix) })
			if h != nil && h.op && isWord(rest[0]) {
				op = cmp.Or(op, rest[0])
			}
			d.op = op
			if op == rest[0] {
				rest = rest[1:]
			}
		}
		return d, rest, true
	}
	return d, nil, false
}

func longestPrefix(text string, wanted func(string) bool) string {
	const maxNameBytes = 10
	for text = text[:min(len(text), maxNameBytes)]; text != "" && !wanted(text); {
		text = text[:len(text)-1]
	}
	return text
}
