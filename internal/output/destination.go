package output

import (
	"cmp"
	"io"

	"gocomm/internal/result"
)

// Destination is what --format and --output ask for.
type Destination struct {
	Format result.Format
	Files  []string
	// Guard, if there is one, may refuse to let a file be replaced.
	Guard Guard
}

// Guard returns an error if the file of that name must not be replaced by text.
type Guard func(name string, text []byte) error

// Check says why a file cannot be written, and changes none.
func (d Destination) Check() error {
	_, err := newFiles(d.Files)
	return err
}

// Renderer is a result.Answer, or anything else that has every format.
type Renderer interface {
	Render(result.Format) ([]byte, error)
}

// Publish prints an answer and saves it. If a file cannot be written, it does neither.
func (d Destination) Publish(stdout io.Writer, answer Renderer) error {
	files, err := newFiles(d.Files)
	if err != nil {
		return err
	}
	text, err := answer.Render(d.Format)
	if err != nil {
		return err
	}
	texts := make([][]byte, len(files))
	for i, f := range files {
		texts[i], err = f.render(answer.Render)
		if err == nil && d.Guard != nil {
			err = d.Guard(f.name, texts[i])
		}
		if err != nil {
			return err
		}
	}
	for i, f := range files {
		err = cmp.Or(err, f.replace(texts[i]))
	}
	return cmp.Or(err, write(stdout, text, files))
}
