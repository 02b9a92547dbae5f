package results

import (
	"cmp"
	"fmt"

	"gocomm/internal/words"
)

// Saved is any document that a report can show: a run, a check, or pairs from a CSV.
type Saved struct {
	Document
	// Check is set in place of the Document for a check, or pairs from a CSV.
	Check *Check `json:"-"`
	// File is where it was read from, where there are several to tell apart.
	File string `json:"file"`
	// JSON is the document as gocomm wrote it, with the fields that are not read. It is nil for one
	// that was read from another form.
	JSON []byte `json:"-"`
}

// BackendTitle adds the bootstrap for a heading, unless the backend implies it.
func BackendTitle(backend, bootstrap string) string {
	if bootstrap == "" || bootstrap == backend {
		return backend
	}
	return backend + ", bootstrap " + bootstrap
}

// Origin says what is known of a run's program and size, for a heading.
func (doc *Document) Origin() string {
	program := "backend " + doc.Backend
	switch v := doc.Versions; {
	case doc.Source != nil && v.Gocomm == "":
		program = cmp.Or(doc.Source.Program, "nccl-tests")
		if v.NCCL != "" {
			program += " with NCCL " + v.NCCL
		}
	case doc.Backend == "":
		program = "backend unknown"
	}
	switch {
	case doc.Ranks == 0:
		return program
	case doc.Nodes == 0:
		return fmt.Sprintf("%s, %s", program, words.Count(doc.Ranks, "rank"))
	default:
		return fmt.Sprintf("%s, %s on %s", program, words.Count(doc.Ranks, "rank"), words.Count(doc.Nodes, "host"))
	}
}

// rankTime returns the time of the fastest or the slowest rank, or nil if the row's file did not have them.
func (r Row) rankTime(time float64) *float64 {
	if r.TimeMax == 0 && r.Time > 0 {
		return nil
	}
	return &time
}

// HostNames returns the names of the run's hosts, in their order.
func (doc *Document) HostNames() []string {
	names := make([]string, len(doc.Hosts))
	for i, host := range doc.Hosts {
		names[i] = host.Name
	}
	return names
}

// HasPairs reports whether the document is of a kind that has pairs in place of rows.
func (s Saved) HasPairs() bool { return s.Check != nil }

// Title tells a document from others: by its file, and in a log by its first line.
func (s Saved) Title() string {
	if s.Source != nil && s.Source.Job != "" {
		return fmt.Sprintf("%s, %s", s.File, s.Source.Job)
	}
	if s.Source != nil && s.Source.Line > 1 {
		return fmt.Sprintf("%s:%d", s.File, s.Source.Line)
	}
	return s.File
}

func (s Skipped) String() string {
	return fmt.Sprintf("skipped %s of %s, from %s to %s: %s",
		words.Count(s.Points, "point"), s.Routine, words.Bytes(s.MinBytes), words.Bytes(s.MaxBytes), s.Reason)
}

// Source describes the output of another benchmark that a run was read from.
type Source struct {
	Line int `json:"line"`
	// Program is empty for nccl-tests.
	Program string `json:"program,omitempty"`
	// Job tells a run from the others in its file, where the file does not give its hosts.
	Job string `json:"job,omitempty"`
	// PerRank means that a row's bytes are one rank's share, since the number of ranks is unknown.
	PerRank bool `json:"bytes_per_rank,omitempty"`
	// RoutineFrom is "log", "figures" or "option".
	RoutineFrom string   `json:"routine_from,omitempty"`
	Unread      int      `json:"unread_rows"`
	OutOfBounds *int64   `json:"out_of_bounds"`
	AvgBusBW    *float64 `json:"avg_busbw_gb_s"`

	// Fits are the routines that the figures allow, while the run has none.
	Fits []string `json:"-"`
}
