package input

import (
	"errors"
	"io"
	"os"

	"gocomm/internal/fault"
)

// Read passes a user's file to read, or stdin for "-". Any error is bad input, and names the file.
func Read(name string, stdin io.Reader, read func(io.Reader) error) error {
	if name == "-" {
		return withName("stdin", read(stdin))
	}
	file, err := os.Open(name)
	if err != nil {
		return withName(name, err)
	}
	defer func() { _ = file.Close() }()
	return withName(name, read(file))
}

func withName(name string, err error) error {
	var pathErr *os.PathError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &pathErr):
		return fault.Usage.Errorf("cannot read %q: %w", name, pathErr.Err)
	default:
		return fault.Usage.Errorf("%q: %w", name, err)
	}
}
