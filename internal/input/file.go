package input

import (
	"errors"
	"io"
	"os"

	"gocomm/internal/fault"
)

// Read passes a user's file to read, or stdin for "-". Any error is bad input, and names the file.
// PyTorch's files are refused at once, since they may be gigabytes long.
func Read(name string, stdin io.Reader, read func(io.Reader) error) error {
	return ReadAny(name, stdin, func(r io.Reader, kind Kind) error {
		const advice = "gocomm analyze reads it, and gocomm patterns converts it to a pattern file"
		switch kind {
		case NotPyTorch:
			return read(r)
		case ProfilerTrace:
			return errors.New("this is a profiler trace; " + advice)
		default:
			return errors.New("this is a flight-recorder dump; " + advice)
		}
	})
}

// ReadAny is Read for a caller that takes PyTorch's files too.
func ReadAny(name string, stdin io.Reader, readKind func(io.Reader, Kind) error) error {
	read := func(r io.Reader) error {
		whole, kind, err := identify(r)
		if err != nil {
			return err
		}
		return readKind(whole, kind)
	}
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
