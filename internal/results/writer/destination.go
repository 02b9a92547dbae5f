package writer

import (
	"io"

	"gocomm/internal/results"
)

// Destination is what --format and --output ask for.
type Destination struct {
	Format results.Format
	Files  []string
	// Guard, if there is one, may refuse to let a file be replaced.
	Guard Guard
}

// Guard returns an error if the file of that name must not be replaced by what next holds.
type Guard func(name string, next io.Reader) error

// Check says why a file cannot be written, and changes none.
func (d Destination) Check() error {
	_, err := newFiles(d.Files)
	return err
}

// Renderer is a results.Answer, or anything else that has every format.
type Renderer interface {
	Render(results.Format) ([]byte, error)
}

// Publish prints an answer and saves it. If a file cannot be written, it does neither.
func (d Destination) Publish(stdout io.Writer, answer Renderer) error {
	text, err := answer.Render(d.Format)
	if err != nil {
		return err
	}
	return d.Stream(stdout, func(w io.Writer, format results.Format) (err error) {
		rendered := text
		if format != d.Format {
			rendered, err = file{format: format}.render(answer.Render)
		}
		if err == nil {
			_, err = w.Write(rendered)
		}
		return err
	})
}
