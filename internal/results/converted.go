package results

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"
)

// converted is a Document that was read from another form. A field that gocomm's own runs always
// have may be unknown in it, and is then null, not 0. The outer fields hide those of the same name.
type converted struct {
	*Document
	File    string      `json:"file,omitempty"`
	Backend *string     `json:"backend"`
	Ranks   *int        `json:"ranks"`
	Nodes   *int        `json:"nodes"`
	Started *time.Time  `json:"started"`
	Method  *Method     `json:"method"`
	Results [0]struct{} `json:"results"` // last, and filled in afterwards
}

type convertedRow struct {
	*Row
	GroupSize  *int     `json:"group_size"`
	GroupNodes *int     `json:"group_nodes"`
	Calls      *int64   `json:"calls_per_batch"`
	TimeMin    *float64 `json:"time_min_us"`
	TimeMax    *float64 `json:"time_max_us"`
}

// Convert returns a run that was read from a file as JSON.
func Convert(doc *Document, file string) ([]byte, error) {
	c := converted{
		Document: doc, File: file, Backend: unlessZero(&doc.Backend), Ranks: unlessZero(&doc.Ranks), Nodes: unlessZero(&doc.Nodes),
		Started: unlessZero(&doc.Started),
	}
	if doc.Method.Timer != "" {
		c.Method = &doc.Method
	}
	head, err := encode(c)
	if err != nil {
		return nil, err
	}
	const end = "]}\n"
	parts, err := inParallel(doc.Results, func(text *bytes.Buffer, r *Row) error {
		text.WriteByte(',')
		err := json.NewEncoder(text).Encode(convertedRow{
			r, unlessZero(&r.GroupSize), unlessZero(&r.GroupNodes), unlessZero(&r.Calls), r.overRanks(r.TimeMin), r.overRanks(r.TimeMax),
		})
		text.Truncate(text.Len() - len("\n"))
		return err
	})
	if len(parts) > 0 {
		parts[0] = bytes.TrimPrefix(parts[0], []byte(","))
	}
	return bytes.Join(slices.Concat([][]byte{bytes.TrimSuffix(head, []byte(end))}, parts, [][]byte{[]byte(end)}), nil), err
}

func unlessZero[T comparable](value *T) *T {
	if *value == *new(T) {
		return nil
	}
	return value
}
