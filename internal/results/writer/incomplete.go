package writer

import (
	"errors"
	"time"

	"gocomm/internal/job/version"
	"gocomm/internal/results"
)

// MarkIncomplete makes the files say that a run of this kind has started and has measured nothing.
// That stays true of a run that is killed before Begin.
func (r *Recorder) MarkIncomplete(kind string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unbegun = &results.Document{
		Schema: results.Schema, Kind: kind, Started: time.Now(), Versions: results.Versions{Gocomm: version.String()},
		Hosts: []results.Host{}, Devices: []results.Device{}, Warnings: []string{}, Skipped: []results.Skipped{}, Results: []results.Row{},
	}
	return r.saveUnbegun()
}

// closeUnbegun adds the cause to the files of a run that ended before Begin.
func (r *Recorder) closeUnbegun(cause error) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unbegun != nil && cause != nil {
		r.unbegun.Error = cause.Error()
		err = r.saveUnbegun()
	}
	r.unbegun = nil
	return err
}

func (r *Recorder) saveUnbegun() (err error) {
	for _, f := range r.files {
		err = errors.Join(err, f.save(r.renderUnbegun))
	}
	return err
}

func (r *Recorder) renderUnbegun(format results.Format) ([]byte, error) {
	comment := results.Comment("incomplete: the run measured nothing")
	switch format {
	case results.Table:
		if r.unbegun.Error != "" {
			comment += results.Comment(r.unbegun.Error)
		}
		return []byte(comment), nil
	case results.CSV: // the cause is left out, since a spreadsheet would split it into cells
		return append(format.Head(r.unbegun), comment...), nil
	default:
		return results.Render(format, r.unbegun)
	}
}
