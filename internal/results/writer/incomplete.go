package writer

import (
	"time"

	"gocomm/internal/job/version"
	"gocomm/internal/results"
)

// MarkIncomplete makes the files say that a run of this kind has started and has measured nothing.
// That stays true if the run is killed before it records anything.
func (r *Recorder) MarkIncomplete(kind string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = &results.Document{
		Schema: results.Schema, Kind: kind, Started: time.Now(), Versions: results.Versions{Gocomm: version.String()},
		Hosts: []results.Host{}, Devices: []results.Device{}, Warnings: []string{}, Skipped: []results.Skipped{}, Results: []results.Row{},
	}
	return r.save()
}

// render gives a run that has not begun a comment in place of a table or of CSV rows.
func (r *Recorder) render(format results.Format) ([]byte, error) {
	comment := results.Comment("incomplete: the run measured nothing")
	switch {
	case r.begun || format != results.Table && format != results.CSV:
		return results.Render(format, r.latest)
	case format == results.CSV: // the error is left out, since a spreadsheet would split it into cells
		return append(format.Head(r.latest), comment...), nil
	case r.latest.Error != "":
		return []byte(comment + results.Comment(r.latest.Error)), nil
	default:
		return []byte(comment), nil
	}
}
