package perflog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"gocomm/internal/input/jsonfile"
	"gocomm/internal/results"
)

// A record is one measurement in the JSON of rccl-tests or MSCCL++.
type record struct {
	Name, Type, RedOp               string
	Nodes, Ranks, GPUsPerRank, GPUs number
	Kernel                          *number // only MSCCL++ has it
	Size, Time, AlgBW, BusBW, Wrong number
	InPlace                         number
}

var recordsStart = regexp.MustCompile(`^\s*\[?\s*\{[^{}]*"busBw"`)

// IsRecords reports whether a file starts as the JSON of rccl-tests or MSCCL++ does.
func IsRecords(start []byte) bool { return recordsStart.Match(start) }

type recordReader struct {
	usage
	runs []*run
	last record
}

// ReadRecords reads lists of records, or a record on each line.
func ReadRecords(text io.Reader) ([]results.Document, error) {
	var all recordReader
	window := &io.LimitedReader{R: text}
	err := all.read(json.NewDecoder(window), window, false)
	cutShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case window.N <= 0:
		return nil, fmt.Errorf("record %d is larger than %d MiB", all.rows+1, maxRecordBytes>>20)
	case err != nil && (!cutShort || len(all.runs) == 0):
		return nil, fmt.Errorf("record %d: %w", all.rows+1, jsonfile.Explain(err))
	}
	docs := make([]results.Document, len(all.runs))
	for i, r := range all.runs {
		r.doc.Complete = !cutShort || i < len(all.runs)-1
		docs[i] = r.finish()
	}
	return docs, nil
}

// read takes records and lists of them, until the text ends. It refills window for each record.
func (all *recordReader) read(d *json.Decoder, window *io.LimitedReader, inList bool) error {
	for window.N = maxRecordBytes; d.More(); window.N = maxRecordBytes {
		var first [1]byte // More has skipped any space
		_, err := d.Buffered().Read(first[:])
		switch {
		case err != nil:
		case first[0] != '[' || inList:
			err = all.readRecord(d)
		default:
			_, _ = d.Token() // the bracket
			all.last = record{}
			err = all.read(d, window, true)
		}
		if err != nil {
			return err
		}
	}
	_, err := d.Token()
	if errors.Is(err, io.EOF) && !inList {
		return nil
	}
	return err
}

func (j record) ranks() int {
	const maxCount = 1 << 24
	return int(min(max(j.Ranks.value*max(j.GPUsPerRank.value, 1), j.GPUs.value), maxCount))
}

func (all *recordReader) readRecord(d *json.Decoder) error {
	var j record
	before := d.InputOffset()
	if err := d.Decode(&j); err != nil {
		return err
	}
	if routineIn(j.Name) == "" {
		return fmt.Errorf(`"name" is %.40q, which is no collective that gocomm knows`, j.Name)
	}
	all.lineBytes = int(d.InputOffset() - before)
	if j.Name != all.last.Name || j.ranks() != all.last.ranks() || j.Nodes != all.last.Nodes {
		all.keep(&all.runCount)
		all.runs = append(all.runs, j.newRun())
	}
	all.last = j
	all.keep(&all.rows)
	j.addTo(all.runs[len(all.runs)-1])
	return all.check()
}

func (j record) newRun() *run {
	r := newRun(1)
	r.program, r.doc.Source.Program = j.Name, rcclTests
	r.doc.Ranks, r.doc.Nodes = j.ranks(), min(int(j.Nodes.value), j.ranks())
	switch {
	case j.GPUs.known: // built without MPI
		r.doc.Nodes = 1
	case j.Kernel != nil:
		r.doc.Source.Program = mscclppTest
	}
	return r
}

func (j record) addTo(r *run) {
	const digits = 1e-3 // the files have from three decimals to six
	e := entry{bytes: int64(j.Size.value), dtype: typeName(j.Type), op: j.RedOp, root: -1}
	if t, known := typesByName[j.Type]; known {
		e.count = e.bytes / t.Size() / blocksOf(routineIn(j.Name), max(j.ranks(), 1))
	}
	h := half{time: j.Time.printed(), algBW: j.AlgBW.printed(), busBW: j.BusBW.printed(), wrong: j.Wrong.whole(), checked: j.Wrong.known}
	h.algBW.rounding, h.busBW.rounding = digits, digits
	var placement string // which MSCCL++ leaves out
	if j.InPlace.known {
		placement = placements[min(int(j.InPlace.value), 1)]
	}
	if !j.Size.known || !r.add(e, placement, h, len(r.rows)) {
		r.unread(1)
	}
}
