package nccllog

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"gocomm/internal/coll/dtype"
)

const captureSettings = "NCCL_DEBUG_SUBSYS=INIT,COLL,TUNING"

var header = []string{
	"routine", "num_samples", "datatype", "nranks", "ALGO", "PROTOCOL", "TOTALBYTES",
	"TIME_FOR_EACH_NCCL_COMM_CALL_MICROSEC", "calls", "nnodes",
}

// WriteCSV writes the pattern file. If the logs held no calls, it fails before writing anything.
func (t *Tally) WriteCSV(w io.Writer) error {
	entries := t.summarize().entries
	if len(entries) == 0 {
		return errors.New("found no NCCL calls; run the job with NCCL_DEBUG=INFO and " + captureSettings)
	}
	columns := len(header)
	if !slices.ContainsFunc(entries, func(e *entry) bool { return e.nodes > 0 }) {
		columns--
	}
	out := csv.NewWriter(w) // which keeps its first error for Error
	_ = out.Write(header[:columns])
	for _, e := range entries {
		_ = out.Write(e.cells()[:columns])
	}
	out.Flush()
	return out.Error()
}

func (e *entry) cells() []string {
	datatype, microseconds := unknown, unknown
	if e.count > 0 {
		datatype = typeName(e.datatype)
	}
	if e.picoseconds > 0 {
		microseconds = fmt.Sprintf("%d.%06d", e.picoseconds/1e6, e.picoseconds%1e6)
	}
	return []string{
		e.operation.String(), numberCell(e.count), datatype, numberCell(e.ranks),
		cmp.Or(e.algorithm, unknown), cmp.Or(e.protocol, unknown), numberCell(e.bytes),
		microseconds, numberCell(e.calls), numberCell(e.nodes),
	}
}

func numberCell[N int | int64](n N) string {
	if n == 0 {
		return unknown
	}
	return strconv.FormatInt(int64(n), 10)
}

// typeName spells a type as other writers of this format do.
func typeName(t dtype.Type) string {
	switch t {
	case dtype.Float8e4m3:
		return "Float8e4m3"
	case dtype.Float8e5m2:
		return "Float8e5m2"
	}
	return t.String()
}
