package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"gocomm/internal/fault"
	"gocomm/internal/results/writer"
)

type opener = func(name string, read func(io.Reader) error) error

var errOverwritesInput = errors.New("would overwrite the input")

// savedFile is a file that a flag asks for. Its name is empty if the flag was not given.
type savedFile struct{ flag, name string }

func allSaved(to writer.Destination, more []savedFile) (all []savedFile) {
	for _, name := range to.Files {
		all = append(all, savedFile{"output", name})
	}
	return append(all, more...)
}

// inputsKept is readInput for a command that saves files. It refuses an input that is one of them.
func (s stdio) inputsKept(to writer.Destination, more ...savedFile) opener {
	return func(name string, read func(io.Reader) error) error {
		if err := s.notSavedOver(name, allSaved(to, more)); err != nil {
			return err
		}
		return s.readInput(name, read)
	}
}

// inputsApart is the same refusal, for a run that replaces its files before it reads its inputs.
func (v *values) inputsApart(to writer.Destination) error {
	replaced := allSaved(to, nil)
	for _, name := range to.Files {
		replaced = append(replaced, savedFile{"output", writer.PreviousName(name)}, savedFile{"output", writer.IncompleteName(name)})
	}
	for _, flag := range []string{"patternfile", "baseline", "graph", "transformer", "model"} {
		if err := v.notSavedOver(v.String(flag), replaced); err != nil {
			return err
		}
	}
	return nil
}

func (s stdio) notSavedOver(name string, all []savedFile) error {
	input, _ := os.Stat(name)
	if file, isFile := s.stdin.(*os.File); isFile && name == "-" {
		input, _ = file.Stat()
	}
	for _, saved := range all {
		if existing, err := os.Stat(saved.name); err == nil && input != nil && os.SameFile(input, existing) {
			return fault.Usage.Errorf("--%s %q %w", saved.flag, saved.name, errOverwritesInput)
		}
	}
	return nil
}

// savedApart refuses two flags that name one file, of which the second would replace the first.
func (v *values) savedApart(to writer.Destination, more ...savedFile) {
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
func (s stdio) readInput(name string, read func(io.Reader) error) (err error) {
	if name == "-" {
		name = "stdin"
		err = read(s.stdin)
	} else {
		err = readFile(name, read)
	}
	if pathErr := new(os.PathError); errors.As(err, &pathErr) {
		return fault.Usage.Errorf("cannot read %q: %w", name, pathErr.Err)
	} else if err != nil {
		return fault.Usage.Errorf("%q: %w", name, err)
	}
	return nil
}

func readFile(name string, read func(io.Reader) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return read(file)
}

func isTerminal(r io.Reader) bool {
	file, isFile := r.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}
