package writer

import (
	"errors"
	"io"
	"math"

	"github.com/google/renameio/v2"

	"gocomm/internal/results"
)

// Stream is Publish for a document that may be too large to hold as text. write also takes HTML.
func (d Destination) Stream(stdout io.Writer, write func(io.Writer, results.Format) error) error {
	files, err := newFiles(d.Files)
	if err != nil {
		return err
	}
	written := map[*renameio.PendingFile]file{}
	for _, f := range files {
		pending, writeErr := f.begin()
		if writeErr == nil {
			defer func() { _ = pending.Cleanup() }()
			writeErr = write(pending, f.format)
		}
		if writeErr != nil {
			err = errors.Join(err, f.explain(writeErr))
			continue
		}
		if d.Guard != nil { // before any file changes
			if err := d.Guard(f.name, io.NewSectionReader(pending, 0, math.MaxInt64)); err != nil {
				return err
			}
		}
		written[pending] = f
	}
	for pending, f := range written {
		err = errors.Join(err, f.explain(pending.CloseAtomicallyReplace()))
	}
	if stdout == nil {
		return err
	}
	return errors.Join(err, write(printer{stdout, len(files) > 0}, d.Format))
}
