package results

import (
	"encoding/json"
	"io"
	"time"
)

// converted is a run that was read from a log or a CSV. A field that gocomm's own runs always have may
// be unknown in it, and is then null, not 0. The outer fields hide those of the same name.
type converted struct {
	*Document
	File    string         `json:"file,omitempty"`
	Backend *string        `json:"backend"`
	Ranks   *int           `json:"ranks"`
	Nodes   *int           `json:"nodes"`
	Started *time.Time     `json:"started"`
	Method  *Method        `json:"method"`
	Results []convertedRow `json:"results"`
}

type convertedRow struct {
	*Row
	GroupSize  *int     `json:"group_size"`
	GroupNodes *int     `json:"group_nodes"`
	Calls      *int64   `json:"calls_per_batch"`
	TimeMin    *float64 `json:"time_min_us"`
	TimeMax    *float64 `json:"time_max_us"`
}

// WriteJSON writes the document with the name of its file. One that gocomm saved as JSON keeps every
// field, even those of a later version.
func (s Saved) WriteJSON(w io.Writer) error {
	switch {
	case s.JSON != nil:
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(s.JSON, &fields); err != nil {
			return err
		}
		if fields["file"] == nil && s.File != "" {
			fields["file"], _ = json.Marshal(s.File) // any string has a JSON form
		}
		return WriteJSON(w, fields)
	case s.Check != nil:
		c := *s.Check
		c.File, c.Nodes = s.File, len(c.Hosts)
		return c.WriteJSON(w)
	default:
		return WriteJSON(w, s.converted())
	}
}

func (s Saved) converted() converted {
	c := converted{
		Document: &s.Document, File: s.File, Backend: Known(s.Backend), Ranks: Known(s.Ranks), Nodes: Known(s.Nodes),
		Started: Known(s.Started), Results: make([]convertedRow, len(s.Results)),
	}
	if s.Method.Timer != "" {
		c.Method = &s.Method
	}
	for i := range s.Results {
		r := &s.Results[i]
		c.Results[i] = convertedRow{r, Known(r.GroupSize), Known(r.GroupNodes), Known(r.Calls), r.rankTime(r.TimeMin), r.rankTime(r.TimeMax)}
	}
	return c
}

// Known returns nil for a zero, which stands for an unknown value, so that JSON has null.
func Known[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return Some(value)
}
