package writer

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

// printer is stdout. If the results are also saved, it goes on without a reader, as after "| head".
type printer struct {
	w     io.Writer
	saved bool
}

// IgnoreBrokenPipe returns a writer that drops its text once nothing reads w.
func IgnoreBrokenPipe(w io.Writer) io.Writer { return printer{w, true} }

func (p printer) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	n, err := p.w.Write(text)
	if err == nil || p.saved && errors.Is(err, syscall.EPIPE) {
		return len(text), nil
	}
	return n, fmt.Errorf("printing the results: %w", err)
}
