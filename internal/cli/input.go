package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"gocomm/internal/fault"
	"gocomm/internal/output"
)

type opener = func(name string, read func(io.Reader) error) error

var errOverwritesInput = errors.New("would overwrite the input")

// savedFile is a file that a flag asks for. Its name is empty if the flag was not given.
type savedFile struct{ flag, name string }

func allSaved(to output.Destination, more []savedFile) (all []savedFile) {
	for _, name := range to.Files {
		all = append(all, savedFile{"output", name})
	}
	return append(all, more...)
}

// inputsKept is readInput for a command that saves files. It refuses an input that is one of them.
func inputsKept(to output.Destination, more ...savedFile) opener {
	return func(name string, read func(io.Reader) error) error {
		input, _ := os.Stat(name)
		if name == "-" {
			input, _ = os.Stdin.Stat()
		}
		for _, saved := range allSaved(to, more) {
			if existing, err := os.Stat(saved.name); err == nil && input != nil && os.SameFile(input, existing) {
				return fault.Usage.Errorf("--%s %q %w", saved.flag, saved.name, errOverwritesInput)
			}
		}
		return readInput(name, read)
	}
}

// savedApart refuses two flags that name one file, of which the second would replace the first.
func (v *values) savedApart(to output.Destination, more ...savedFile) {
	path := func(f savedFile) string {
		absolute, _ := filepath.Abs(f.name)
		return absolute
	}
	all := allSaved(to, more)
	for _, f := range more {
		if first := all[slices.IndexFunc(all, func(other savedFile) bool { return path(other) == path(f) })]; f.name != "" && first.flag != f.flag {
			v.refuse("--%s and --%s both name %q", first.flag, f.flag, f.name)
		}
	}
}

// readInput reads a user's file, or stdin for "-". Whatever goes wrong is bad input.
func readInput(name string, read func(io.Reader) error) (err error) {
	file := os.Stdin
	if name == "-" {
		name = "stdin"
	} else if file, err = os.Open(name); err == nil {
		defer func() { _ = file.Close() }()
	}
	if err == nil {
		err = read(file)
	}
	if pathErr := new(os.PathError); errors.As(err, &pathErr) {
		return fault.Usage.Errorf("cannot read %q: %w", name, pathErr.Err)
	} else if err != nil {
		return fault.Usage.Errorf("%q: %w", name, err)
	}
	return nil
}
