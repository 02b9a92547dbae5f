package perflog

import (
	"slices"
	"strings"
)

// A reader follows the lines that have one prefix.
type reader struct {
	*logFile
	prefix    string
	run       *run // took the last line
	newestRun *run
	open      []*run // have no footer yet; oldest first

	partialRow   *partialRow
	inPlaceFirst bool // from the line above the header
	imb          imbJob
}

func (t *reader) readOutput(line string) {
	line = withoutTags(line)
	t.fields = slices.AppendSeq(t.fields[:0], strings.FieldsFuncSeq(line, func(r rune) bool { return r <= ' ' || r == '|' }))
	if !t.readMPI(line, t.fields) && !t.readCells(line, t.fields) {
		t.readTextLine(line, t.fields)
	}
}

// cutNCCLPrefix removes a known host's "name:" and what follows, which is how NCCL's messages start.
func (t *reader) cutNCCLPrefix(field string) string {
	const maxCellBytes = 12
	if name, _, found := strings.Cut(field, ":"); found {
		for i := range min(len(name), maxCellBytes) {
			if t.runOnHost[name[i:]] != nil {
				return name[:i]
			}
		}
	}
	return field
}

// readCells reports whether the line ended a row, and so has nothing more.
func (t *reader) readCells(line string, fields []string) bool {
	var h *header
	if table := t.table(); table != nil {
		h = table.evidence.header
	}
	if h != nil && h.untyped {
		if d, ok := untypedRow(line, fields, *h); ok {
			d.line = t.line
			t.partialRow = &d
			t.endRow()
			return true
		}
	}
	if d, rest, ok := startRow(fields, h, t.cutNCCLPrefix); ok {
		t.endRow()
		d.line, d.cells = t.line, make([]string, 0, len(rest))
		d.readTuning(rest)
		t.partialRow, fields = &d, d.take(rest, t.cutNCCLPrefix)
		if !d.betweenPieces() || !d.full() && len(fields) > 0 && isCell(fields[0]) { // damaged, not interrupted
			t.endRow()
			return false
		}
	}
	for at := halfIn(fields); at >= 0 && (t.partialRow == nil || !t.partialRow.full()); at = halfIn(fields) {
		if t.partialRow == nil || !t.partialRow.betweenPieces() || at > 0 && isCell(fields[at-1]) || slices.ContainsFunc(fields[:at], isOpOrType) {
			t.endRow()
			if table := t.table(); table != nil {
				table.unread(t.line)
			}
			return false
		}
		t.partialRow.readTuning(fields[at:])
		fields = t.partialRow.take(fields[at:], t.cutNCCLPrefix)
	}
	if t.partialRow == nil || !t.partialRow.full() {
		return false
	}
	t.endRow()
	return true
}

func isOpOrType(field string) bool {
	_, isType := typesByName[field]
	return isType || slices.Contains(opNames, field)
}

func (t *reader) endRow() {
	d := t.partialRow
	t.partialRow = nil
	if d == nil {
		return
	}
	halves := d.halves()
	if len(halves) == 0 && t.table() == nil { // two numbers and a word in other text
		return
	}
	r := t.rowsRun(d.line)
	r.evidence.rootIsNone = r.evidence.rootIsNone || len(halves) > 0 && d.cells[0] == "-1"
	if d.header != nil && d.header.tuning {
		r.algo, r.proto = d.algo, d.proto
	}
	read := 0
	for i, h := range halves {
		if h.absent || r.add(d.entry, d.placement(i), h, 2*t.rows+i) {
			read++
		}
	}
	t.keep(&t.rows)
	r.halves = max(r.halves, len(halves))
	switch {
	case read == 0, read < len(halves), read == 1 && d.cellsAfterRoot() > d.layout().width:
		r.unread(d.line)
	case read == 1:
		r.halfRows = append(r.halfRows, d.line)
	}
}
