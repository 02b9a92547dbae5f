package writer

import "gocomm/internal/results"

// Discard is the recorder of every rank but the first.
type Discard struct{}

// Begin does nothing.
func (Discard) Begin(results.Document) error { return nil }

// Add does nothing.
func (Discard) Add(results.Row, int) error { return nil }

// Warn does nothing.
func (Discard) Warn(string) {}

// Amend does nothing.
func (Discard) Amend(func(*results.Document)) {}
