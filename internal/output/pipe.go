package output

import (
	"errors"
	"io"
	"syscall"
)

// IgnoreBrokenPipe returns a writer that drops its text once nothing reads w.
func IgnoreBrokenPipe(w io.Writer) io.Writer { return brokenPipeIgnorer{w} }

type brokenPipeIgnorer struct{ w io.Writer }

func (b brokenPipeIgnorer) Write(text []byte) (int, error) {
	n, err := b.w.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		return len(text), nil
	}
	return n, err
}
