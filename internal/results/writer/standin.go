package writer

import "gocomm/internal/results"

// SaveAlso adds a file that a flag of its own asks for. Call it before Begin.
func (r *Recorder) SaveAlso(flag, name string, format results.Format) error {
	extra, err := NewExtra(flag, name)
	if err == nil {
		extra.file.format = format
		r.files = append(r.files, extra.file)
	}
	return err
}

// Forgetful is a Recorder for formats that keep what they need of each row.
type Forgetful struct{ *Recorder }

// Add passes a row on, and drops it.
func (f Forgetful) Add(row results.Row, left int) error {
	defer f.Amend(func(doc *results.Document) { doc.Results = doc.Results[:0] })
	return f.Recorder.Add(row, left)
}
