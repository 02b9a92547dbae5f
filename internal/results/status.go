package results

import (
	"slices"
	"strings"
)

const (
	// IncompleteComment ends the table of an incomplete run.
	IncompleteComment = "incomplete: the sweep did not reach its end"
	// WrongDataError begins the Error of a run that had wrong data.
	WrongDataError = "wrong data"
)

// HasWrongData also goes by the run's error and a log's footer, since the rows may not count it.
func (doc Document) HasWrongData() bool {
	return doc.wrongDataBesideRows() || slices.ContainsFunc(doc.Results, Row.IsWrong)
}

func (doc Document) wrongDataBesideRows() bool {
	inFooter := doc.Source != nil && doc.Source.OutOfBounds != nil && *doc.Source.OutOfBounds > 0
	return inFooter || strings.HasPrefix(doc.Error, WrongDataError)
}

// Incomplete reports whether a run crashed or ended early. A log with an error counts too, even if it has a footer.
func (doc Document) Incomplete() bool {
	return !doc.Complete || doc.Source != nil && doc.Error != "" && !doc.wrongDataBesideRows()
}

// finished returns a copy for writing all at once. Each row of its CSV can then say how the run ended.
func (doc Document) finished() *Document {
	doc.CutShort = doc.Incomplete()
	return &doc
}

// csvNotes adds to a row's notes those about its run.
func (doc *Document) csvNotes(r Row) []Note {
	notes := slices.Clip(r.Notes)
	if doc.CutShort {
		notes = append(notes, RunIncomplete)
	}
	if doc.wrongDataBesideRows() && !r.IsWrong() {
		notes = append(notes, RunWrongData)
	}
	if doc.Pattern != nil && len(doc.Skipped) > 0 {
		notes = append(notes, RowsSkipped)
	}
	return notes
}
