// Package pattern reads pattern files: CSV lists of the collective calls that a job makes.
package pattern

import (
	"errors"
	"fmt"
	"io"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
)

// A bare "count" or "size" is left out: either could mean two things.
var (
	routineColumn = &sheet.Column{Names: []string{"routine"}}
	typeColumn    = &sheet.Column{Names: []string{"datatype", "type", "dtype"}}
	opColumn      = &sheet.Column{Names: []string{"redop", "op"}}
	countColumn   = &sheet.Column{Names: []string{"num_samples", "count(elements)"}, Key: true}
	bytesColumn   = &sheet.Column{Names: []string{"TOTALBYTES", "size(B)"}, Key: true}
	ranksColumn   = &sheet.Column{Names: []string{"nranks"}}
	nodesColumn   = &sheet.Column{Names: []string{"nnodes"}}
	splitsColumn  = &sheet.Column{Names: []string{"splits"}}
	callsColumn   = &sheet.Column{Names: []string{"calls"}}
)

// Defaults fill in what a file leaves out.
type Defaults struct {
	Routine    routine.Routine
	HasRoutine bool // the user chose Routine, so a file needs no routine column
	Type       dtype.Type
	Op         dtype.Op
}

// Row is one call.
type Row struct {
	Line  int      // in the file
	Cells []string // trimmed, one for each of File.Columns

	Routine routine.Routine
	Type    dtype.Type
	Op      dtype.Op
	Assumed bool // the routine or the type cell was unknown, so a default is used

	HasCount bool
	Count    int64 // NCCL's count argument
	Bytes    int64 // the total, which sizes the call only if !HasCount

	// Splits[i][j] is the bytes from rank i to rank j of an uneven all-to-all, or nil. Such a row's Routine is
	// AllToAll, and its Bytes are those of its busiest rank.
	Splits [][]int64

	Ranks, Nodes int    // 0 if unknown
	Calls        *int64 // nil if unknown
}

// File is a pattern file.
type File struct {
	Columns []string // as the file spells them, trimmed
	Rows    []Row
	// Warnings are about rows that contradict themselves.
	Warnings []string
}

// Read reads a pattern file. An error is one line, and leaves naming the file to the caller.
func Read(r io.Reader, defaults Defaults) (*File, error) {
	table, err := sheet.Read(r, routineColumn, typeColumn, opColumn, countColumn, bytesColumn, ranksColumn, nodesColumn, callsColumn, splitsColumn)
	if err != nil {
		return nil, withAdvice(err)
	}
	if err := table.Require(routineColumn); err != nil && !defaults.HasRoutine {
		return nil, fmt.Errorf("%w; add one, or give --routine", err)
	}
	file := &File{Columns: table.Names()}
	reader := newRowReader(table, defaults)
	if err := table.Each(func(cells sheet.Row) { file.Rows = append(file.Rows, reader.read(cells)) }); err != nil {
		return nil, err
	}
	file.Warnings = reader.warnings()
	return file, nil
}

func withAdvice(err error) error {
	switch {
	case errors.Is(err, sheet.ErrNCCLLog):
		return fmt.Errorf("%w; convert it to a pattern file with gocomm patterns", err)
	case errors.Is(err, sheet.ErrGzip):
		return fmt.Errorf("%w, or if it is an NCCL log, convert it with gocomm patterns", err)
	case errors.Is(err, sheet.ErrTooManyRows):
		return fmt.Errorf("%w; merge equal rows, and count them in a calls column", err)
	default:
		return err
	}
}
