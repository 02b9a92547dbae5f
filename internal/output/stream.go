package output

import (
	"errors"
	"io"

	"gocomm/internal/result"
)

// HTML is the format of a file that ends in .html.
var HTML = html

// Stream is Publish for a document that may be too large to hold as text. write also takes HTML.
func (d Destination) Stream(stdout io.Writer, write func(io.Writer, result.Format) error) error {
	files, err := newFiles(d.Files)
	if err != nil {
		return err
	}
	for _, f := range files {
		err = errors.Join(err, f.stream(write))
	}
	if stdout == nil {
		return err
	}
	return errors.Join(err, write(stdout, d.Format))
}

func (f file) stream(write func(io.Writer, result.Format) error) error {
	pending, err := f.begin()
	if err != nil {
		return f.explain(err)
	}
	defer func() { _ = pending.Cleanup() }()
	if err := write(pending, f.format); err != nil {
		return f.explain(err)
	}
	return f.explain(pending.CloseAtomicallyReplace())
}
